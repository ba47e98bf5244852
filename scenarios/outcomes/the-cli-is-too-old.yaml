# yaml-language-server: $schema=../scenario.schema.json
why: A CLI that is too old for the model ends the night after one refunded launch, with the fix.
queue: 2
claude:
  Q-01:
    ends: error
    costs: 0
    takes: 1s
    says: "API Error: 400 This model requires Claude Code 3.0.0 or newer. Run 'claude update'."
expect:
  end: claude update
  exit_status: 1
  rows: {all: {status: pending, attempts: 0}}
  launches: [{count: 1}]
