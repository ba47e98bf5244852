# yaml-language-server: $schema=../scenario.schema.json
why: Codex alone meets its own limit, and resumes its session at the reset. Its work has no price.
settings: {ENGINES: codex}
codex_account: {plan: {five_hour: 4}}
queue: 1
claude:
  Q-01: {costs: 6, takes: 25m}
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  launches: [{row: Q-01, engine: codex, resumed: true, at: "04:00"}, {engine: claude, count: 0}]
  log: {has: tokens=, lacks: budget=}
