# yaml-language-server: $schema=../scenario.schema.json
why: A "done" whose check fails does not land. With gates on, the row is parked and others go on.
queue: 2
claude:
  Q-01: {work: partial, answer: {summary: All tests pass.}}
expect:
  rows:
    Q-01: {status: blocked, attempts: 1, evidence: check failed}
    Q-02: done
  files: {Q-01.draft: null}
  kept: {Q-01: Q-01.draft}
  notifications: [Q-01 needs you]
