# yaml-language-server: $schema=../scenario.schema.json
why: A reset past the hard stop ends the night at once, and the breaker stays open for others.
queue: 5
claude:
  Q-02: {ends: limit, window: seven_day, lasts: 3d}
expect:
  end: usage limit resets after the hard stop
  ended_at: "23:15"
  rows: {Q-01: done, Q-02: {status: pending, attempts: 0}, Q-05: {status: pending, attempts: 0}}
  launches: [{role: work, count: 2}]
  breaker: open
