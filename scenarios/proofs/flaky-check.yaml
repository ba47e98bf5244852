# yaml-language-server: $schema=../scenario.schema.json
why: A check that fails and then passes costs no second agent, and verifies nothing, even at the end.
queue:
  - {check: grep -q done Q-01.txt && flaky first 1}
  - {check: grep -q done Q-02.txt && flaky last 2}
  - {}
expect:
  rows: {Q-01: {result: reviewed}, Q-02: {result: unverified}, Q-03: {result: verified}}
  launches: {role: work, count: 3}
  events: {event: demoted, row: Q-02, says: flaky}
  report: flaky
