# yaml-language-server: $schema=../scenario.schema.json
why: An unknown error that two rows meet word for word is the account's. It is probed, and parks no row.
queue: 3
claude:
  work: {ends: error, says: The flux capacitor is offline, costs: 0, takes: 1s, times: 3}
  probe: {ends: error, says: The flux capacitor is offline, times: 20}
expect:
  rows: {all: done, Q-02: {attempts: 1}}
  notifications: [{says: flux capacitor, count: 1}]
  launches: [{role: probe, count: 21}]
