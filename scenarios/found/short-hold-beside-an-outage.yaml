# yaml-language-server: $schema=../scenario.schema.json
why: A short hold for overage beside an outage does not end the night at the outage's cooldown.
settings: {LANES: '2', ENGINES: 'claude,codex'}
queue:
  - {id: Q-01}
  - {id: Q-02}
  - {id: Q-03}
  - {id: Q-04}
  - {id: Q-05}
  - {id: Q-06}
  - {id: Q-07}
  - {id: Q-08, engine: claude}
  - {id: Q-09}
  - {id: Q-10}
claude:
  Q-01: {takes: 40m, costs: 4}
  Q-02: {takes: 40m, costs: 2}
  Q-04: {costs: 2}
  Q-07: {costs: 2}
  Q-09: {ends: transient, takes: 1m}
account:
  plan: {five_hour: 8}
  used: {five_hour: 0.9}
  resets: {five_hour: +3h}
codex_account: {plan: {five_hour: 6}, overage: true}
events: [{do: step_clock, at: +3h5m37s, by: 30s}]
expect:
  rows: {Q-09: {result: verified}}
