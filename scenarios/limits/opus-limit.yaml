# yaml-language-server: $schema=../scenario.schema.json
why: On an Opus limit the mechanical rows go on with Sonnet, and the paused row resumes in its lane.
queue: [{}, {}, {agent: mechanical-worker}, {model: haiku}]
claude:
  Q-01: {ends: limit, window: opus, lasts: 2h, work: partial}
expect:
  rows: {all: {status: done, attempts: 1}}
  launches:
    - {row: Q-03, model: sonnet, at: "23:05"}
    - {row: Q-04, model: haiku}
    - {row: Q-01, resumed: true, at: "01:05", within: 2s}
    - {row: Q-02}
  files: {Q-01.txt: done}
