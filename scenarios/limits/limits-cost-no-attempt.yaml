# yaml-language-server: $schema=../scenario.schema.json
why: However many limits a row meets, it resumes within 2 s of each reset on its first attempt.
queue: 1
claude:
  Q-01: {ends: limit, takes: 10m, lasts: 20m, times: 4}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches:
    - {row: Q-01, resumed: true, at: "23:30", within: 2s}
    - {row: Q-01, resumed: true, count: 4}
