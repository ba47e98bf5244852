# yaml-language-server: $schema=../scenario.schema.json
why: A run that has already ended normally still lands. The next row waits.
account: {plan: {five_hour: 1}, overage: true}
queue: 2
claude:
  Q-01: {costs: 2, turns: 2}
expect:
  events: [{event: settled, row: Q-01, says: verified, at: "23:10"}]
  launches: [{row: Q-02, at: "04:00"}]
