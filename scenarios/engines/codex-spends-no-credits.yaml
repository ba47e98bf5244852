# yaml-language-server: $schema=../scenario.schema.json
why: Codex would spend purchased credits in silence, so a run is ended before its window is full.
settings: {ENGINES: codex}
codex_account: {plan: {five_hour: 20}, overage: true}
queue: 1
claude:
  Q-01: {costs: 30, takes: 60m}
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  events: [{event: interrupted, fields: {cause: overage}}]
  billed: 0
