# yaml-language-server: $schema=../scenario.schema.json
why: If the branch moves during a check, the merged tree is checked again before it lands.
queue: [{check: sleep 120 && grep -q done a.txt}]
events: [{do: commit, at: "23:11", files: {b.txt: mine}}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [{event: checked, says: check passed, count: 2}]
  files: {a.txt: done, b.txt: mine}
