# yaml-language-server: $schema=../scenario.schema.json
why: >-
  Fifteen jobs and a night go through a week with a network blip and a weekly limit. Each trouble
  is announced once, and every job comes back by itself.
until: +7d
account:
  troubles:
    - {kind: transient, at: +25h, lasts: 40m}
    - {kind: limit, window: seven_day, at: +3h, lasts: 20h}
queue: 30
jobs:
  - {label: inbox, every: 15m}
  - {label: alerts, every: 15m, first: "23:02"}
  - {label: triage, every: 30m, first: "23:04"}
  - {label: labels, every: 30m, first: "23:06", model: haiku}
  - {label: ci-watch, every: 1h, first: "23:08"}
  - {label: feeds, every: 1h, first: "23:10", model: sonnet}
  - {label: stale-prs, every: 2h, first: "23:12"}
  - {label: metrics, every: 3h, first: "23:14"}
  - {label: translate, every: 4h, first: "23:16", model: sonnet}
  - {label: backups, every: 6h, first: "23:18"}
  - {label: deps, every: 12h, first: "23:20"}
  - {label: digest, every: 1d, first: "06:00", on_open: catch-up}
  - {label: standup, every: 1d, first: "08:30", on_open: wait}
  - {label: invoices, every: 1d, first: "12:00"}
  - {label: changelog, every: 1d, first: "18:00"}
expect:
  end: usage limit resets after the hard stop
  breaker: closed
  jobs:
    all: {runs: {min: 6}, failures: {max: 2}}
    digest: {runs: 7}
    standup: {runs: 7}
    invoices: {runs: 6, skips: 1}
  notifications:
    - {says: OPEN (reason=quota-message), count: 1}
    - {says: OPEN (reason=repeated-exit-1), count: 1}
    - {says: circuit CLOSED, count: 2}
