# yaml-language-server: $schema=../scenario.schema.json
why: Ten silent minutes are healthy. Fifteen are a hang, and so is being busy past the lease.
queue: 3
claude:
  Q-01: {silent: 10m, takes: 5m}
  Q-02: {ends: hang, work: partial}
  Q-03: {takes: 2h, costs: 3}
expect:
  rows:
    Q-01: {status: done, attempts: 1}
    Q-02: {status: done, attempts: 2}
    Q-03: {status: done, attempts: 2}
  events:
    - {event: interrupted, says: idle}
    - {event: interrupted, says: lease}
