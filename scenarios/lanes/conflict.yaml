# yaml-language-server: $schema=../scenario.schema.json
why: A conflict with what landed first goes back to the row's agent, at no cost in attempts.
settings: {LANES: 2}
queue: [{check: grep -q one a.txt}, {check: grep -q two a.txt}]
claude:
  Q-02: [{}, {writes: {a.txt: "one\ntwo\n"}}]
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-02, resumed: true, prompt: "conflict markers in: a.txt"}]
  files: {a.txt: {has: [one, two], lacks: <<<<<<<}}
