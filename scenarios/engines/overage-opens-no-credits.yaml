# yaml-language-server: $schema=../scenario.schema.json
why: No cap in dollars could hold Codex's credits, so ALLOW_OVERAGE does not open them.
settings: {ENGINES: codex, ALLOW_OVERAGE: 1, NIGHT_CAP_USD: 20, LANES: 1}
codex_account: {plan: {five_hour: 15}, overage: true}
queue: 3
claude:
  work: {costs: 10, takes: 20m, times: always}
expect:
  billed: 0
