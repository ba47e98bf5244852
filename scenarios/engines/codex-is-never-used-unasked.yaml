# yaml-language-server: $schema=../scenario.schema.json
why: By default no code goes to a second vendor, even for a row that is pinned to it.
queue: [{engine: codex}, {}]
claude:
  Q-02: {ends: limit, lasts: 1h}
expect:
  end: Q-01 is pinned to codex
  rows: {Q-01: {status: pending, attempts: 0}, Q-02: done}
  launches: [{engine: codex, count: 0}]
