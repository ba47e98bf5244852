# yaml-language-server: $schema=../scenario.schema.json
why: A claude that hangs and ignores signals is gone by the hard stop, and its work is kept.
settings: {STOP_AT: 1h, IDLE_MIN: 120}
queue: 1
claude:
  Q-01: {ends: hang, work: partial, ignores: [interrupt, terminate]}
expect:
  end: hard stop
  ended_at: "00:00"
  within: 1s
  rows: {Q-01: {status: pending, attempts: 0}}
  kept: {Q-01: Q-01.draft}
  survivors: 0
  report: hard stop
