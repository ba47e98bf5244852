# yaml-language-server: $schema=../scenario.schema.json
why: The branch is checked before each landing and launch. Nothing reaches main.
queue: 2
events: [{do: switch_branch, at: "23:05"}]
expect:
  end: is on 'main'
  exit_status: 1
  commits: 0
  kept: {Q-01: Q-01.txt}
  launches: [{role: work, count: 1}]
