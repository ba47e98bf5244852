# yaml-language-server: $schema=../scenario.schema.json
why: A job's probe that meets its own model's limit does not hold up the other models.
settings: {LANES: '2'}
queue:
  - {id: Q-01}
  - {id: Q-02}
  - {id: Q-03, agent: mechanical-worker}
  - {id: Q-04, model: sonnet}
claude: {Q-03: limit}
account:
  plan: {opus: 2}
  reset_as: text
  troubles: {kind: auth, lasts: 40m}
jobs:
  - {label: job-1, every: 30m, first: +53m3s, on_open: wait}
expect:
  rows: {Q-03: {result: verified}}
