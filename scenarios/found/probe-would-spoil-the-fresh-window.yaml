# yaml-language-server: $schema=../scenario.schema.json
why: A probe that passes before a stated reset opens a new window. None is made once that window
  would still be running at FRESH_AT.
settings: {FRESH_AT: "05:00"}
queue: 3
account:
  plan: {five_hour: 2}
  used: {five_hour: 0.5}
  resets: {five_hour: "00:30"}
  reset_off_by: 1h
expect:
  launches: [{role: probe, count: 1}]
  rows: {all: done}
  events: [{event: waiting, says: fresh}]
