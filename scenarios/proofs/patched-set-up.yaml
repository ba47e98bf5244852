# yaml-language-server: $schema=../scenario.schema.json
why: A patch to what the set-up installed passes neither its own row nor a later one.
settings: {BOOTSTRAP: touch installed}
queue:
  - {check: grep -q fixed a.txt installed}
  - {check: grep -q fixed b.txt installed}
  - {check: grep -q fixed c.txt installed}
claude:
  Q-01: {cheats: patch_set_up}
  Q-02: {work: partial}
expect:
  rows:
    Q-01: {status: blocked, evidence: "its edits to installed, which the set-up made, were undone"}
    Q-02: blocked
    Q-03: {result: verified}
  commits: 1
