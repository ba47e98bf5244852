# yaml-language-server: $schema=../scenario.schema.json
why: When the night spends the 5-hour window, a scheduled job skips until the reset and comes back.

account:
  plan: {five_hour: 10}
queue: 2
claude:
  work: {takes: 40m, costs: 8, times: always}
jobs:
  - {label: digest, every: 1h, first: "23:30"}
until: "07:00"

expect:
  rows:
    all: {status: done, attempts: 1}
  launches:
    - {row: Q-02, resumed: true, at: "04:00"}
  spend: {min: 16, max: 16.5}
  jobs:
    digest: {runs: 4, skips: 4, failures: 0}
  notifications:
    - {says: circuit OPEN, count: 1}
    - digest ×4
