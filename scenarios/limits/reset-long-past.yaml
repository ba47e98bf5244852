# yaml-language-server: $schema=../scenario.schema.json
why: A reset that lies days in the past is probed slowly, never relaunched in a loop.
queue: 1
claude:
  Q-01: {ends: limit, lasts: 1h, reset_off_by: -3d}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches: [{role: work, count: 2}, {role: probe, count: {max: 7}}]
