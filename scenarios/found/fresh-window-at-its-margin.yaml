# yaml-language-server: $schema=../scenario.schema.json
why: Nothing starts in the last minute before a new window would reach FRESH_AT.
start: 2027-04-11 20:59
settings: {STOP_AT: 4h, FRESH_AT: "02:00"}
queue: 1
expect:
  end: fresh for 02:00
  spend: 0
