# yaml-language-server: $schema=../scenario.schema.json
why: One lane will finish this queue, so LANES=auto adds none.
queue: 30
expect:
  rows: {all: done}
  never: [lanes_set]
