# yaml-language-server: $schema=../scenario.schema.json
why: One lane would leave rows while quota expires, so LANES=auto adds as many as finish them.
settings: {STOP_AT: 3h}
queue: 10
claude:
  work: {takes: 25m, times: always}
expect:
  rows: {all: done}
  events: [{event: lanes_set, fields: {lanes: 2}}]
  never: [{event: lanes_set, fields: {lanes: 4}}]
