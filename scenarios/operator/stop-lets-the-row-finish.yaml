# yaml-language-server: $schema=../scenario.schema.json
why: STOP lets the running row land and launches nothing more.
queue: 2
events: [{do: stop, at: "23:05"}]
expect:
  rows: {Q-01: done, Q-02: {status: pending, attempts: 0}}
  launches: [{role: closeout, count: 0}]
  report: STOP file
