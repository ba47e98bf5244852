# yaml-language-server: $schema=../scenario.schema.json
why: A run that prints its result and stays alive gets 20 s, and still counts as good.
queue: 1
claude:
  Q-01: {takes: 10m, lingers: 5h}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [{event: interrupted, says: linger, at: "23:10:20", within: 1s}]
