# yaml-language-server: $schema=../scenario.schema.json
why: A run that has already ended normally still lands. The next row waits.
account: {overage: true, troubles: {kind: limit, at: 5m, lasts: 4h55m}}
queue: 2
claude:
  Q-01: {costs: 2, turns: 2}
expect:
  events: [{event: settled, row: Q-01, says: verified, at: "23:10"}]
  launches: [{row: Q-02, at: "04:00"}]
