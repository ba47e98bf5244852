# yaml-language-server: $schema=../scenario.schema.json
why: STOP ends a wait for a reset within a second, and the paused row is given back.
queue: 1
claude:
  Q-01: {ends: limit, lasts: 3h, work: partial}
events: [{do: stop, at: "23:20"}]
expect:
  ended_at: "23:20"
  within: 1s
  rows: {Q-01: {status: pending, attempts: 0, evidence: work kept}}
