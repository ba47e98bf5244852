# yaml-language-server: $schema=../scenario.schema.json
why: A session that cannot be resumed is tried once. A fresh one goes on from the kept files.
queue: 1
claude:
  Q-01: {ends: limit, work: partial, lasts: 20m}
events: [{do: forget_sessions, at: "23:10"}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches:
    - {row: Q-01, resumed: true, count: 1}
    - {row: Q-01, resumed: false, prompt: The work done so far}
