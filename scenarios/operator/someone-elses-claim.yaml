# yaml-language-server: $schema=../scenario.schema.json
why: Another's claim is respected until its lease ends.
queue: [{status: claimed, claimed_by: someone, lease_until: "2027-01-05 01:00", attempts: 1}]
expect:
  rows: {Q-01: {status: done, attempts: 2}}
  launches: [{row: Q-01, at: "01:00"}]
