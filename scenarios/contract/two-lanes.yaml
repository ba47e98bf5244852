# yaml-language-server: $schema=../scenario.schema.json
why: Two lanes work side by side, and a row that comes after both waits for them.

settings: {LANES: 2}
queue:
  - One half
  - The other half
  - {item: Join them, after: [Q-01, Q-02]}
claude:
  Q-02: {takes: 12m, turns: 2}

expect:
  rows:
    all: {status: done, attempts: 1}
  launches:
    - {row: Q-01, at: "23:00", within: 5s}
    - {row: Q-02, at: "23:00", within: 5s}
    - {row: Q-03, at: "23:12"}
  commits: 3
