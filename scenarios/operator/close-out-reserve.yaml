# yaml-language-server: $schema=../scenario.schema.json
why: No row starts in the reserve, and one that is running may finish there.
settings: {STOP_AT: 1h, LANES: 1}
queue: 2
claude:
  Q-01: {takes: 40m}
expect:
  end: inside the 30-minute close-out reserve
  rows: {Q-01: done, Q-02: {status: pending, attempts: 0}}
