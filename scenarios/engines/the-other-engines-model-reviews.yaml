# yaml-language-server: $schema=../scenario.schema.json
why: With a model for each engine, work by Codex is still reviewed by Claude.
settings: {ENGINES: "claude,codex", MODELS: "sonnet,gpt-5"}
queue:
  - {item: Mend the parser, agent: stream-worker}
claude:
  Q-01: {work: partial}
expect:
  launches: [{row: Q-01, model: sonnet}, {row: Q-01, model: gpt-5}, {row: Q-01, role: review, model: sonnet}]
