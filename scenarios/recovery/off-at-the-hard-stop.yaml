# yaml-language-server: $schema=../scenario.schema.json
why: A machine that was off at the hard stop reports when it is back.
queue: 1
events: [{do: reboot, at: "23:07", lasts: 10h}]
expect:
  end: hard stop
  rows: {Q-01: {status: pending, attempts: 0}}
  launches: [{role: work, count: 1}]
  report: hard stop
