# yaml-language-server: $schema=../scenario.schema.json
why: After kill -9 the next firing adopts the running agent, pays nothing twice, and says so.
queue: 1
claude:
  Q-01: {takes: 40m}
events: [{do: kill, at: "23:05"}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [revived, adopted]
  launches: [{role: work, count: 1}]
  notifications: [revived, night is over]
