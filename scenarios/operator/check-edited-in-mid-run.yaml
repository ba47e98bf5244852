# yaml-language-server: $schema=../scenario.schema.json
why: A row is held to its check as it stood at the claim.
queue: 1
claude:
  Q-01: {work: partial}
events: [{do: edit_row, at: "23:05", row: {id: Q-01, check: "true"}}]
expect:
  rows: {Q-01: blocked}
