# yaml-language-server: $schema=../scenario.schema.json
why: A row that spends its budget loses the attempt, within one response, and the next row goes first.

settings: {BUDGET_USD: 2, MAX_ATTEMPTS: 1}
queue: 2
claude:
  Q-01: {costs: 9, turns: 12}

expect:
  rows:
    Q-01: {status: blocked, attempts: 1}
    Q-02: done
  events: {event: ended, fields: {kind: budget, cost_usd: 2.25}}
  kept: {Q-01: Q-01.draft}
  commits: 1
