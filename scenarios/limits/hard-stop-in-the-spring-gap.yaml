# yaml-language-server: $schema=../scenario.schema.json
why: A hard stop at a time that the clocks skip still ends the night with a report.
start: 2027-03-14 00:30
zone: America/New_York
settings: {STOP_AT: "2027-03-14 02:30", IDLE_MIN: 300, LEASE_MIN: 300}
queue: 1
claude:
  Q-01: hang
expect:
  end: hard stop
  report: hard stop
