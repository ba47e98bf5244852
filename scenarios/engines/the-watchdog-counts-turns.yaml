# yaml-language-server: $schema=../scenario.schema.json
why: Codex has no cap on turns, so the watchdog ends the run, and checks what it left.
settings: {ENGINES: codex, MAX_TURNS: 5, MAX_ATTEMPTS: 1}
queue: 1
claude:
  Q-01: {turns: 50, takes: 50m}
expect:
  rows: {Q-01: {status: blocked, evidence: maximum number of turns}}
  events: [{event: interrupted, fields: {cause: turns}, at: "23:05"}]
