# yaml-language-server: $schema=../scenario.schema.json
why: A reset in the hour that the clocks repeat is waited for correctly.
start: 2027-11-07 00:30
zone: America/New_York
queue: 1
claude:
  Q-01: {ends: limit, takes: 70m, lasts: 50m, reset_as: text}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches: [{row: Q-01, resumed: true, at: +2h, within: 15s}]
