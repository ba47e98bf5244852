# yaml-language-server: $schema=../scenario.schema.json
why: A suite that was red before the night holds no row back.
settings: {SUITE: "false"}
queue: 1
expect:
  rows: {Q-01: done}
  log: baseline suite failed
