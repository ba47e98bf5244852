# yaml-language-server: $schema=../scenario.schema.json
why: Answers without changes are no progress, even where the check passes.
queue: [{check: "true"}, {check: "true"}, {check: "true"}, {}]
claude:
  work: {work: none, answer: {status: done}, times: always}
expect:
  end: no progress
  rows:
    Q-03: {status: blocked, evidence: changed nothing}
    Q-04: {status: pending, attempts: 0}
