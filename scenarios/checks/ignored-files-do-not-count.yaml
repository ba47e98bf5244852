# yaml-language-server: $schema=../scenario.schema.json
why: A check cannot pass on an ignored file that would not land, and the row says so.
files: {.gitignore: "build/\n"}
queue: [{check: test -f build/out}]
claude:
  Q-01: {writes: {build/out: x, note.txt: x}}
expect:
  rows: {Q-01: {status: blocked, evidence: "git ignores build/out"}}
  commits: 0
