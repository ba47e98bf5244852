# yaml-language-server: $schema=../scenario.schema.json
why: A row that breaks the suite leaves the merge queue. The row behind it is checked again without it,
  and is not blamed.
settings: {LANES: 2, SUITE: "sleep 300 && test -f README.md"}
files: {README.md: A project}
queue: 2
claude:
  Q-01: {work: done, writes: {README.md: null}}
  Q-02: {takes: 12m}
expect:
  rows: {Q-01: {status: blocked, evidence: suite failed}, Q-02: {result: verified, attempts: 1}}
  events: [{event: settled, row: Q-02, at: "23:25"}, {event: settled, row: Q-01}]
  files: {README.md: A project, Q-01.txt: null}
