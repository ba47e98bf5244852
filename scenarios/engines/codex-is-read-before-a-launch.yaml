# yaml-language-server: $schema=../scenario.schema.json
why: A window that is nearly full already is found out before the launch, and Claude takes the row.
settings: {ENGINES: "codex,claude"}
codex_account: {used: {five_hour: 0.99}, overage: true}
queue: 1
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  launches: [{engine: codex, count: 0}]
