# yaml-language-server: $schema=../scenario.schema.json
why: With both accounts free, each engine reviews the other's work. A pinned row keeps to its engine.
settings: {ENGINES: "claude,codex"}
queue: [{agent: stream-worker}, {agent: stream-worker, engine: codex}, {agent: stream-worker, engine: claude}]
expect:
  rows: {all: done}
  launches:
    - {role: work, row: Q-01, engine: claude}
    - {role: review, row: Q-01, engine: codex}
    - {role: work, row: Q-02, engine: codex}
    - {role: review, row: Q-02, engine: codex}
    - {role: review, row: Q-03, engine: claude}
