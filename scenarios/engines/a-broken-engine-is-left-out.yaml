# yaml-language-server: $schema=../scenario.schema.json
why: An engine that refuses its command line is given up, and the night goes on with the other.
settings: {ENGINES: "codex,claude"}
queue: 2
claude:
  Q-01: usage_error
  probe: usage_error
expect:
  rows: {Q-02: done}
  notifications: [{says: goes on without codex, count: 1}]
  launches: [{row: Q-02, engine: claude}]
