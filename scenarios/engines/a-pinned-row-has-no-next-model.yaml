# yaml-language-server: $schema=../scenario.schema.json
why: A row pinned to codex has no next model, so with gates on it is parked after one attempt.
settings: {ENGINES: "claude,codex", MODELS: "sonnet,opus"}
queue:
  - {item: Mend the parser, engine: codex}
claude:
  Q-01: {work: partial, times: always}
expect:
  rows: {Q-01: {result: blocked, attempts: 1}}
