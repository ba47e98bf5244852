# yaml-language-server: $schema=../scenario.schema.json
why: The last tenth of the week is left to the operator.
account: {plan: {seven_day: 100}, used: {seven_day: 0.85}}
queue: 5
claude:
  work: {costs: 3, times: always}
expect:
  end: weekly reserve
  rows: {Q-02: done, Q-03: pending}
