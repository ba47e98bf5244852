# yaml-language-server: $schema=../scenario.schema.json
why: The next probe of a limit with no stated reset would come too late, but its cooldown ends in
  time. The night waits for that, and does not end.
settings: {STOP_AT: "05:38"}
queue: 1
claude:
  Q-01: {ends: limit, reset_as: none, lasts: 5h58m}
expect:
  rows: {Q-01: done}
  launches: [{row: Q-01, resumed: true, at: "05:05"}]
