# yaml-language-server: $schema=../scenario.schema.json
why: With FRESH_AT, the night uses the window that ends before it and opens no other.
settings: {FRESH_AT: "08:00", WINDOW_CAP_USD: 0, LANES: 1}
queue: 8
claude:
  work: {takes: 70m, times: always}
expect:
  end: fresh for 08:00
  ended_at: "04:00"
  rows: {Q-04: done, Q-05: {status: pending, attempts: 0}}
  launches: [{role: closeout, count: 0}]
