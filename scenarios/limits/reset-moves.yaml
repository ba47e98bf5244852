# yaml-language-server: $schema=../scenario.schema.json
why: A reset that moves when it arrives is waited for again, at no cost.
queue: 1
claude:
  Q-01: [{ends: limit, lasts: 20m}, {ends: limit, costs: 0, takes: 1s, lasts: 20m}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches: [{row: Q-01, resumed: true, at: "23:45"}]
