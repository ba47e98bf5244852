# yaml-language-server: $schema=../scenario.schema.json
why: Conflict markers that the agent leaves in place do not land, though the check would pass.
settings: {LANES: 2}
queue: [{check: grep -q one a.txt}, {check: grep -q two a.txt}]
claude:
  Q-02: [{}, {work: none, answer: {status: done}}]
expect:
  rows: {Q-02: {status: blocked, evidence: conflict markers}}
  launches: [{row: Q-02, count: 2}]
  commits: 1
