# yaml-language-server: $schema=../scenario.schema.json
why: On an Opus limit an orchestrator goes on with Sonnet and the mechanical rows.
self_claiming: true
queue: [{agent: stream-worker}, {agent: mechanical-worker}]
claude:
  Q-01: {ends: limit, window: opus, lasts: 1h}
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{role: orchestrate, model: sonnet, at: "23:05"}]
