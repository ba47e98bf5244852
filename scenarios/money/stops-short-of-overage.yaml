# yaml-language-server: $schema=../scenario.schema.json
why: Where extra usage is on, the night leaves the last of a window, so that nothing is billed.
account: {plan: {five_hour: 20}, overage: true}
queue: 3
claude:
  work: {costs: 9, takes: 45m, times: always}
expect:
  rows: {all: {status: done, attempts: 1}}
  billed: 0
  launches: [{row: Q-03, at: "04:00"}]
