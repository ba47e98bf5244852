# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator's row that ends in the close-out reserve gets no review there, like any other row.
self_claiming: true
settings: {STOP_AT: 35m}
queue: [{check: "true"}]
expect:
  rows: {Q-01: {status: done, result: unverified}}
  launches: [{role: review, count: 0}]
