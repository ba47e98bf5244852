# yaml-language-server: $schema=../scenario.schema.json
why: A check that fails on the old code only by chance proves nothing.
queue: [{id: Q-06, check: grep -q done Q-06.txt && flaky Q-06 1}]
files: {Q-06.txt: "done\n"}
expect:
  rows: {Q-06: {result: reviewed}}
  report: flaky
