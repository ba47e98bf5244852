# yaml-language-server: $schema=../scenario.schema.json
why: A probe every 30 minutes finds a limit that lifted hours before it said.
queue: 1
claude:
  Q-01: {ends: limit, lasts: 40m, reset_off_by: 4h}
expect:
  launches: [{row: Q-01, resumed: true, at: "00:05"}]
