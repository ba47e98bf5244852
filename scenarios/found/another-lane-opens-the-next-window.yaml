# yaml-language-server: $schema=../scenario.schema.json
why: A run goes on near FRESH_AT if another lane has seen the next window open in time.
start: 2027-10-10 22:28
settings: {LANES: '4', FRESH_AT: 04:30}
queue:
  - {id: Q-01}
  - {id: Q-04}
  - {id: Q-05}
  - {id: Q-06}
  - {id: Q-10}
  - {id: Q-16}
  - {id: Q-18}
  - {id: Q-20}
claude:
  Q-01: {takes: 2h}
  Q-04: {takes: 2m}
  Q-10: {takes: 20m}
  Q-20: {takes: 40m}
account: {resets: {five_hour: +1h}}
expect:
  rows: {Q-16: {result: verified}}
