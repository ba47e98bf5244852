# yaml-language-server: $schema=../scenario.schema.json
why: A row over its budget keeps its claim until the lease ends, so the next row goes first.
settings: {BUDGET_USD: 5}
queue: 2
claude:
  Q-01: {costs: 7, takes: 14m}
expect:
  rows: {Q-01: {status: done, attempts: 2}, Q-02: done}
  launches:
    - {row: Q-02, at: "23:10"}
    - {row: Q-01, at: "00:30"}
