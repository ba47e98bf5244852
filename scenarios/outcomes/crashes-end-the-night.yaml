# yaml-language-server: $schema=../scenario.schema.json
why: Crashes are retried after 2 s, doubling, until FAIL_MAX.
queue: 3
claude:
  work: {ends: killed, takes: 1m, times: always}
expect:
  end: 5 failed iterations in a row (killed)
  rows:
    Q-01: {status: blocked, attempts: 3, evidence: attempts cap}
    Q-02: {status: pending, attempts: 2}
  launches:
    - {row: Q-01, at: "23:01:02", within: 1s}
    - {row: Q-01, at: "23:02:06", within: 1s}
    - {row: Q-02, at: "23:03:14", within: 1s}
