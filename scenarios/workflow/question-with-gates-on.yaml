# yaml-language-server: $schema=../scenario.schema.json
why: With gates on, a question parks its row even if it has a default. Its dependants wait.
queue: [{default: keep it}, {after: [Q-01]}, {}]
claude:
  Q-01: {answer: {status: question, question: "Keep it?"}}
expect:
  rows: {Q-01: blocked, Q-02: {status: pending, attempts: 0}, Q-03: done}
