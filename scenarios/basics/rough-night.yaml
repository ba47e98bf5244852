# yaml-language-server: $schema=../scenario.schema.json
why: A limit, a false "done" and a killed watchdog cost time, but no row and no work.

start: 2027-01-04 23:00
zone: Europe/Berlin
settings: {STOP_AT: "07:00"}
gates: none
queue: 3

claude:
  Q-01: {ends: limit, takes: 20m, lasts: 2h}
  Q-02: {work: partial, answer: {summary: All tests pass.}}
  Q-03: {takes: 40m}

events:
  - {do: kill, after: "work Q-03", delay: 5m}

expect:
  rows:
    Q-01: {status: done, attempts: 1}
    Q-02: {status: done, attempts: 2}
    Q-03: {status: done, attempts: 1}
  events: [{event: paused, row: Q-01, at: "23:20"}, revived, adopted]
  launches:
    - {row: Q-01, resumed: true, at: "01:20", within: 2s}
    - {row: Q-03, count: 1}
  notifications: [circuit OPEN, circuit CLOSED]
  breaker: closed
