# yaml-language-server: $schema=../scenario.schema.json
why: While Opus is limited, mechanical rows go on with Sonnet, and the Opus row resumes afterwards.

queue:
  - Redesign the parser
  - {item: Rename a module, agent: mechanical-worker}
claude:
  Q-01: {ends: limit, window: opus, takes: 2m, lasts: 25m}

expect:
  rows:
    all: {status: done, attempts: 1}
  events: {event: ended, fields: {kind: limit, scope: opus}}
  launches:
    - {row: Q-01, model: default}
    - {row: Q-02, model: sonnet, at: "23:02"}
    - {row: Q-01, resumed: true, at: "23:27"}
