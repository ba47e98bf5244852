# yaml-language-server: $schema=../scenario.schema.json
why: A session that the CLI has lost is started afresh, and a mistyped model parks only its own row.

queue:
  - Add a changelog
  - {item: Add a licence, model: nonesuch}
claude:
  Q-01: {ends: limit, takes: 2m, lasts: 10m}
events:
  - {do: forget_sessions, at: 5m}

expect:
  rows:
    Q-01: {status: done, attempts: 1}
    Q-02: {status: blocked, attempts: 0}
  launches: [{row: Q-01, resumed: true}, {row: Q-01, resumed: false}]
