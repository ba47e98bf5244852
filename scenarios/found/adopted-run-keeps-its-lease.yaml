# yaml-language-server: $schema=../scenario.schema.json
why: Time spent suspended does not count toward the lease of a run that a new watchdog adopts.
queue: 1
claude:
  Q-01: {takes: 40m}
events:
  - {do: suspend, at: +5m, lasts: 2h}
  - {do: kill, at: +2h10m, lasts: 15m}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [adopted]
  never: [interrupted]
