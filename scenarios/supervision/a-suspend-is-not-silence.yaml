# yaml-language-server: $schema=../scenario.schema.json
why: Time spent suspended is not silence, but it does count toward a reset.
queue: 2
claude:
  Q-02: {ends: limit, takes: 5m, lasts: 2h}
events:
  - {do: suspend, at: "23:04", lasts: 2h}
  - {do: suspend, at: "01:30", lasts: 100m}
expect:
  rows: {all: {status: done, attempts: 1}}
  never: [interrupted]
  launches: [{row: Q-02, resumed: true, at: "03:15"}]
