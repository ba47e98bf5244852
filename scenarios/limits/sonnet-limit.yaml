# yaml-language-server: $schema=../scenario.schema.json
why: Any model's limit holds only the rows that use it.
queue: [{agent: mechanical-worker}, {agent: mechanical-worker}, {}]
claude:
  Q-01: {ends: limit, window: sonnet, lasts: 3d}
expect:
  end: sonnet limit resets after the hard stop
  rows: {Q-01: {status: pending, attempts: 0}, Q-02: pending, Q-03: done}
