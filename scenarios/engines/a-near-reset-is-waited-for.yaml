# yaml-language-server: $schema=../scenario.schema.json
why: A row whose own account is back in minutes waits to resume its session, while Codex takes the next.
settings: {ENGINES: "claude,codex"}
queue: 2
claude:
  Q-01: {ends: limit, lasts: 8m}
expect:
  rows: {all: {result: verified, attempts: 1}}
  launches: [{row: Q-02, engine: codex}, {row: Q-01, engine: claude, resumed: true}]
