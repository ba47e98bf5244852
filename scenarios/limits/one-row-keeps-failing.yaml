# yaml-language-server: $schema=../scenario.schema.json
why: A row that meets three service errors while probes pass lets the others go first.
queue: 2
claude:
  Q-01: {ends: transient, takes: 1m, times: 4}
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-01}, {row: Q-01}, {row: Q-01}, {row: Q-02}, {row: Q-01}, {row: Q-01}]
