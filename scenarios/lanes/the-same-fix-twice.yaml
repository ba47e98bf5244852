# yaml-language-server: $schema=../scenario.schema.json
why: A row whose check passes once the row ahead of it has landed is not verified.
settings: {LANES: 2, SUITE: "sleep 300 && test -f README.md"}
files: {README.md: A project}
queue: [{check: grep -q done fix.txt}, {check: grep -q done fix.txt}]
claude:
  Q-01: {writes: {fix.txt: done}}
  Q-02: {takes: 11m, writes: {fix.txt: done, other.txt: more}}
expect:
  rows: {Q-01: {result: verified}, Q-02: {result: reviewed}}
