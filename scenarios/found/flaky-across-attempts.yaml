# yaml-language-server: $schema=../scenario.schema.json
why: A check that fails on one attempt and passes on the same files in the next is flaky too.
queue: [{check: grep -q done Q-01.txt && flaky Q-01 1 2}]
self_claiming: true
expect:
  rows: {Q-01: {result: reviewed}}
  report: flaky
