# yaml-language-server: $schema=../scenario.schema.json
why: The 5-hour cap holds to one response. The row that it cuts short is refunded and resumed.
queue: 3
claude:
  work: {costs: 18, takes: 30m, times: always}
expect:
  rows: {all: {status: done, attempts: 1}}
  events:
    - {event: ended, says: kind=budget cost=$4}
    - {event: waiting, says: window cap}
  launches: [{row: Q-03, resumed: true, at: "04:05"}, {role: probe, count: 0}]
  spend: {max: 54.5}
