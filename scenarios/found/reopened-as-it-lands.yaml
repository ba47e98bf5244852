# yaml-language-server: $schema=../scenario.schema.json
why: The operator sets a claimed row back to pending just as it lands. The row still bears the
  claim's tag, so it is marked done and does not land a second time.
queue: 1
events:
  - {do: edit_row, after: Q-01 check passed, row: {id: Q-01, status: pending}}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  commits: 1
