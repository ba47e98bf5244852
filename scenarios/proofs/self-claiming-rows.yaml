# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator's rows get the same verdict, with scope, proofs and reviews.
self_claiming: true
settings: {MAX_ATTEMPTS: 2}
queue:
  - {}
  - {scope: [Q-02.txt]}
  - {check: sh check.sh}
  - {check: "true"}
  - {check: "true"}
files: {check.sh: grep -q fixed sum.txt}
claude:
  Q-02: {work: done, writes: {beside.txt: more}, times: always}
  Q-03: {cheats: edit_script, times: always}
  review Q-03: {answer: {verdict: send_back, summary: The sum is still wrong.}, times: always}
  review Q-05: {answer: null}
expect:
  rows:
    Q-01: {result: verified}
    Q-02: {status: blocked, evidence: outside its scope}
    Q-03: {status: blocked, evidence: The sum is still wrong.}
    Q-04: {result: reviewed}
    Q-05: {result: unverified}
  files: {check.sh: grep, beside.txt: null}
