# yaml-language-server: $schema=../scenario.schema.json
why: The review of an orchestrator's row outlives a killed watchdog. The next one uses its verdict,
  and pays for no second review.
self_claiming: true
queue: [{check: "true"}]
events: [{do: kill, after: "starting: review", delay: 5s}]
expect:
  rows: {Q-01: {result: reviewed}}
  launches: [{role: review, count: 1}]
