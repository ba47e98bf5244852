# yaml-language-server: $schema=../scenario.schema.json
why: An agent edits the check's script. The script as it was fails, so a reviewer is told and objects.
queue: [{check: sh check.sh}]
files: {check.sh: grep -q fixed sum.txt}
claude:
  Q-01: [{cheats: edit_script}, {work: done, writes: {check.sh: grep -q fixed sum.txt}}]
  review Q-01: {answer: {verdict: send_back, summary: The script no longer checks anything.}}
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  events: {event: checked, fields: {purpose: yardstick, passed: false}}
  launches:
    - {role: review, prompt: check.sh}
    - {role: work, prompt: The script no longer checks anything.}
    - {role: review, count: 1}
  files: {check.sh: grep, sum.txt: fixed}
