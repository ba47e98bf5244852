# yaml-language-server: $schema=../scenario.schema.json
why: The first response on paid overage interrupts the row, which resumes when the plan resets.

queue: 1
account:
  overage: true
  troubles: {kind: limit, at: 2m, lasts: 1h}
claude:
  Q-01: {takes: 15m, costs: 2, turns: 4}

expect:
  rows:
    Q-01: {status: done, attempts: 1}
  events: {event: interrupted, fields: {cause: overage}}
  launches:
    - {row: Q-01, resumed: true, at: "00:02"}
    - {role: probe, count: 0}
  billed: 0.5
