# yaml-language-server: $schema=../scenario.schema.json
why: One row that claude refuses is parked for free. The probe passes, so the others go on.
queue: 2
claude:
  Q-01: usage_error
expect:
  rows: {Q-01: {status: blocked, attempts: 0}, Q-02: done}
  launches: [{role: probe}, {row: Q-02}]
