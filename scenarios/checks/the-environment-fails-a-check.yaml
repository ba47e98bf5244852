# yaml-language-server: $schema=../scenario.schema.json
why: >-
  A check that fails for want of a program is not its row's fault. The attempt is refunded, a row
  with the same lack is parked without a launch, and the morning gives the fix.
gates: none
queue:
  - check: "test -f Q-01.txt && echo 'sh: 1: jq: not found' && false"
  - check: "test -f Q-02.txt && echo 'sh: 1: jq: not found' && false"
  - {}
expect:
  rows:
    Q-01: {status: blocked, attempts: 0}
    Q-02: {status: blocked, attempts: 0}
    Q-03: done
  launches:
    - {row: Q-01, count: 1}
    - {row: Q-02, count: 0}
  notifications: [{says: "awayrun: the program jq is missing", count: 1}]
  report: {has: install it, lacks: away answer}
