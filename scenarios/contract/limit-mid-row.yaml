# yaml-language-server: $schema=../scenario.schema.json
why: A limit in the middle of the second row costs no attempt, and its session resumes at the reset.

queue: 3
claude:
  Q-02: {ends: limit, takes: 5m, lasts: 40m}

expect:
  rows:
    all: {status: done, attempts: 1, result: verified}
  events: [{event: ended, fields: {kind: limit, scope: all}}, {event: paused, row: Q-02}]
  launches:
    - {row: Q-02, resumed: false}
    - {role: probe}
    - {row: Q-02, resumed: true, at: "23:55", within: 5s}
    - Q-03
  files: {Q-02.txt: done, Q-02.draft: null}
  commits: 3
  breaker: closed
  survivors: 0
