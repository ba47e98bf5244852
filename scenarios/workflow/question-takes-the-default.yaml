# yaml-language-server: $schema=../scenario.schema.json
why: With no gates a question takes the row's default, and the ruling reaches later rows.
gates: none
queue: [{default: keep the old dialect}, {}, {}]
claude:
  Q-01: {answer: {status: question, question: "Keep the 2019 dialect?"}}
  Q-02: {answer: {status: question, question: "Which currency?"}}
expect:
  rows:
    Q-01: {status: done, attempts: 2}
    Q-02: {status: blocked, evidence: "Which currency?"}
  run_files:
    decisions.md: [keep the old dialect, away drop Q-01]
    log.md: [Q-01 · iter-002 · verified, Q-02 · iter-003 · blocked]
  launches: [{row: Q-03, prompt: keep the old dialect}]
  notifications: [away answer Q-02]
