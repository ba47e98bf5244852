# yaml-language-server: $schema=../scenario.schema.json
why: One attempt's budget covers all its resumes.
settings: {BUDGET_USD: 5, MAX_ATTEMPTS: 1}
queue: 1
claude:
  Q-01: [{ends: limit, costs: 3, lasts: 10m}, {costs: 10}]
expect:
  rows: {Q-01: {status: blocked, evidence: budget overrun}}
  spend: {max: 6.3}
