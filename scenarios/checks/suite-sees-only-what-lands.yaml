# yaml-language-server: $schema=../scenario.schema.json
why: What a row's check leaves in the lane cannot make the suite pass.
settings: {SUITE: test -f schema.txt}
files: {schema.txt: "tables\n"}
queue: [{check: touch schema.txt && grep -q done Q-01.txt}]
claude:
  Q-01: {writes: {schema.txt: null, Q-01.txt: done}}
expect:
  rows: {Q-01: {status: blocked, evidence: suite failed}}
  commits: 0
