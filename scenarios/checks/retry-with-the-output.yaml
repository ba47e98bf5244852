# yaml-language-server: $schema=../scenario.schema.json
why: With no gates, a failed check goes back to the same session with its output.
gates: none
queue: [{check: echo 2 failed && grep -q done a.txt}]
claude:
  Q-01: {work: partial}
expect:
  rows: {Q-01: {status: done, attempts: 2, result: verified}}
  launches: [{row: Q-01, resumed: true, prompt: 2 failed}]
  commits: 1
