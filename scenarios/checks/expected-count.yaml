# yaml-language-server: $schema=../scenario.schema.json
why: "19 passed is not 9 passed."
queue: [{check: cat out.txt, expect: 9 passed}]
claude:
  Q-01: {writes: {out.txt: 19 passed}}
expect:
  rows: {Q-01: {status: blocked, evidence: lacks}}
