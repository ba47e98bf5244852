# yaml-language-server: $schema=../scenario.schema.json
why: A weekly limit also meets the weekly reserve, which forbids probes. It is probed all the same,
  so a reset that was stated too late costs half an hour at most.
queue: 1
claude:
  Q-01: {ends: limit, window: seven_day, lasts: 10m, reset_off_by: 4h}
expect:
  rows: {Q-01: done}
  launches: [{role: probe, at: "23:35"}]
