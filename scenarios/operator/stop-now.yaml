# yaml-language-server: $schema=../scenario.schema.json
why: STOP_NOW interrupts the row, keeps its work and refunds its attempt.
queue: 1
claude:
  Q-01: {ends: hang, work: partial}
events: [{do: stop_now, at: "23:10"}]
expect:
  ended_at: "23:10"
  rows: {Q-01: {status: pending, attempts: 0}}
  kept: {Q-01: Q-01.draft}
