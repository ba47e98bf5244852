# yaml-language-server: $schema=../scenario.schema.json
why: Landing never overwrites the operator's edits. The row is parked for free with its work kept.
queue: 2
events: [{do: edit_worktree, at: "23:05", files: {Q-01.txt: mine}}]
expect:
  rows:
    Q-01: {status: blocked, attempts: 0, evidence: uncommitted edits}
    Q-02: done
  kept: {Q-01: Q-01.txt}
