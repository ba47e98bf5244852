# yaml-language-server: $schema=../scenario.schema.json
why: A machine with no core to spare gets no second lane.
settings: {STOP_AT: 3h}
spare_cores: 0
queue: 10
claude:
  work: {takes: 25m, times: always}
expect:
  commits: 6
  never: [lanes_set]
