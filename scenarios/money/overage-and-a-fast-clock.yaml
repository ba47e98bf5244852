# yaml-language-server: $schema=../scenario.schema.json
why: By a clock that is a minute fast, overage outlasts its reset. The night waits, and does not pay on.
account: {overage: true, troubles: {kind: limit, at: 100s, lasts: 4h58m20s}}
queue: 1
claude:
  Q-01: {costs: 1.8, turns: 18, takes: 3m}
events:
  - {do: step_clock, at: "01:00", by: 60s}
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-01, count: {max: 3}}]
