# yaml-language-server: $schema=../scenario.schema.json
why: Work that ran out of turns is checked as it is. After a full context the session is fresh.
queue: 3
claude:
  Q-01: {ends: max_turns, work: done}
  Q-02: {ends: max_turns, work: partial}
  Q-03: {ends: context, work: partial}
expect:
  rows:
    Q-01: {status: done, attempts: 1}
    Q-02: {status: done, attempts: 2}
    Q-03: {status: done, attempts: 2}
  launches:
    - {row: Q-02, resumed: true, count: 1}
    - {row: Q-03, resumed: true, count: 0}
