# yaml-language-server: $schema=../scenario.schema.json
why: A hold that the operator opened is never probed, and resetting it wakes the night.
queue: 2
events:
  - {do: open_breaker, at: "23:05", lasts: 4h}
  - {do: reset_breaker, at: "01:00"}
expect:
  launches: [{role: probe, count: 0}, {row: Q-02, at: "01:00", within: 2s}]
