# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator that fails three times at one row has that row parked. The night goes on,
  since NO_PROGRESS_MAX counts different rows.
self_claiming: true
queue: [{check: "false"}, {}]
expect:
  rows: {Q-01: blocked, Q-02: done}
  end: queue empty
