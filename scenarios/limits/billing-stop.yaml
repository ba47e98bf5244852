# yaml-language-server: $schema=../scenario.schema.json
why: A billing stop is probed every 4 minutes.
queue: 1
claude:
  Q-01: {ends: billing, lasts: 70m}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches: [{role: probe, count: 18}]
