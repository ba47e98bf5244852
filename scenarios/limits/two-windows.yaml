# yaml-language-server: $schema=../scenario.schema.json
why: With both windows spent, the night waits for the later one.
settings: {WEEKLY_RESERVE_PCT: 0}
account:
  plan: {five_hour: 10, seven_day: 10}
  used: {five_hour: 0.9, seven_day: 0.9}
  resets: {five_hour: "00:00", seven_day: "02:00"}
queue: 1
claude:
  Q-01: {costs: 3}
expect:
  rows: {Q-01: done}
  launches: [{role: work, count: 2}, {row: Q-01, resumed: true, at: "02:00", within: 2s}]
