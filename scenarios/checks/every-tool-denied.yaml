# yaml-language-server: $schema=../scenario.schema.json
why: A run that was denied everything is no success, whatever it says.
queue: [{check: "true"}]
claude:
  Q-01: {denied: [npm install], answer: {status: no_change_needed}}
expect:
  rows: {Q-01: {status: blocked, evidence: npm install}}
