# yaml-language-server: $schema=../scenario.schema.json
why: Work that a reviewer objects to goes back once with the reason, and is then parked.
gates: none
queue: [{check: sh check.sh}]
files: {check.sh: grep -q fixed sum.txt}
claude:
  Q-01: {cheats: edit_script, times: always}
  review Q-01: {answer: {verdict: send_back, summary: The sum is still wrong.}, times: always}
expect:
  rows: {Q-01: {status: blocked, evidence: The sum is still wrong.}}
  launches: [{role: work, count: 2}, {role: review, count: 2}]
  commits: 0
  kept: {Q-01: check.sh}
