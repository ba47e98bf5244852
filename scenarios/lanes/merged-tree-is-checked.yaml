# yaml-language-server: $schema=../scenario.schema.json
why: A row that passes alone but not on top of what landed first does not land.
settings: {LANES: 2}
queue: [{}, {check: test ! -f Q-01.txt && grep -q done Q-02.txt}]
expect:
  rows: {Q-01: done, Q-02: blocked}
