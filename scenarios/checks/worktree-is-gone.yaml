# yaml-language-server: $schema=../scenario.schema.json
why: With the worktree gone nothing more starts, and there is still a report.
queue: 2
events: [{do: delete_worktree, at: "23:05"}]
expect:
  end: missing
  launches: [{role: work, count: 1}]
  kept: {Q-01: Q-01.txt}
  report: missing
