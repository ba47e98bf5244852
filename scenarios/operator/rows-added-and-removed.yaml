# yaml-language-server: $schema=../scenario.schema.json
why: A row added at night is worked. A row removed in mid-run is interrupted and does not land.
queue: 2
events:
  - {do: add_row, at: "23:02", row: {id: Q-03}}
  - {do: remove_row, at: "23:07", row: {id: Q-01}}
expect:
  rows: {Q-01: null, Q-02: done, Q-03: done}
  events: [{event: interrupted, says: withdrawn}]
  commits: 2
