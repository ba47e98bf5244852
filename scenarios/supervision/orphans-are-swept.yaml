# yaml-language-server: $schema=../scenario.schema.json
why: Servers that an agent leaves behind are ended, after a normal exit too.
queue: 2
claude:
  Q-01: {orphans: 3}
expect:
  rows: {all: done}
  events: [{event: swept, fields: {count: 3}}, {event: claimed, row: Q-02}]
  survivors: 0
