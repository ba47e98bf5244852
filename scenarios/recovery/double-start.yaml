# yaml-language-server: $schema=../scenario.schema.json
why: A second watchdog leaves at once.
queue: 1
events: [{do: start, at: "23:01"}]
expect:
  log: another watchdog is live
  launches: [{role: work, count: 1}]
