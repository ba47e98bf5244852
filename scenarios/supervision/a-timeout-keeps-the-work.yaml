# yaml-language-server: $schema=../scenario.schema.json
why: Nearly finished work survives the timeout that ends its last attempt.
settings: {MAX_ATTEMPTS: 1}
queue: 1
claude:
  Q-01: {ends: hang, work: done}
expect:
  rows: {Q-01: {status: blocked, evidence: [silent for 15 min, work kept in refs/away]}}
  kept: {Q-01: Q-01.txt}
  commits: 0
