# yaml-language-server: $schema=../scenario.schema.json
why: A 5-hour cap that is set holds to one response. The row that it cuts short is refunded and
  resumed.
settings: {WINDOW_CAP_USD: 40}
queue: 3
claude:
  work: {costs: 18, takes: 30m, times: always}
expect:
  rows: {all: {status: done, attempts: 1}}
  events:
    - {event: ended, says: kind=budget cost=$4}
    - {event: waiting, says: window cap}
  launches: [{row: Q-03, resumed: true, at: "04:03"}, {role: probe, count: 0}]
  spend: {max: 54.5}
