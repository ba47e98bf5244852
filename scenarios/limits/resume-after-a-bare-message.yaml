# yaml-language-server: $schema=../scenario.schema.json
why: A limit that is only a line of text names no session. The one that was asked for is resumed.
queue: 1
claude:
  Q-01: {stdout: "You've hit your session limit · resets 8:20am (Asia/Tokyo)", exit_code: 1}
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-01, resumed: true, at: "23:20"}]
