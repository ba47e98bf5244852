# yaml-language-server: $schema=../scenario.schema.json
why: Paid overage interrupts the row within one response, and pauses the night until the reset.
account: {overage: true, troubles: {kind: limit, at: 22m, lasts: 4h38m}}
queue: 1
claude:
  Q-01: {costs: 9, takes: 45m}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  billed: {max: 1}
  launches: [{role: probe, count: 0}, {row: Q-01, resumed: true, at: "04:00"}]
