# yaml-language-server: $schema=../scenario.schema.json
why: A reset given to the minute may come seconds late. That is no reason to wait a day.
queue: 1
claude:
  Q-01: {ends: limit, takes: 10m, lasts: 20m40s, reset_as: text}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [{event: launched, says: work Q-01, at: "23:30:48", within: 8s}]
  notifications: [{says: circuit OPEN, count: 1}]
