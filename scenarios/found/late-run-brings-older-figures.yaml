# yaml-language-server: $schema=../scenario.schema.json
why: A run that ends late, with older figures of the week, does not undo the weekly reserve.
settings: {LANES: 2}
queue: 3
account: {plan: {seven_day: 100}, used: {seven_day: 0.85}}
claude:
  Q-01: {ends: hang, takes: 1m, costs: 1}
  Q-02: {takes: 10m, costs: 6}
expect:
  rows: {Q-02: done, Q-03: {status: pending, attempts: 0}}
  launches: [{role: work, count: 2}]
  end: weekly reserve
