# yaml-language-server: $schema=../scenario.schema.json
why: With no usable lane the night ends before it spends anything.
settings: {BOOTSTRAP: echo no network && false}
queue: 1
expect:
  end: no network
  spend: 0
