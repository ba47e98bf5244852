# yaml-language-server: $schema=../scenario.schema.json
why: A night takes a quarter of the week, and a run that would take more is cut short and refunded.
account: {plan: {five_hour: 100, seven_day: 100}, used: {seven_day: 0.2}}
queue: 3
claude:
  work: {costs: 20, takes: 40m, times: always}
expect:
  end: 25% of the week
  rows: {Q-01: done, Q-02: {status: pending, attempts: 0}}
  events: [{event: interrupted, fields: {cause: night share}}]
  kept: {Q-02: Q-02.draft}
  spend: {min: 25, max: 27}
