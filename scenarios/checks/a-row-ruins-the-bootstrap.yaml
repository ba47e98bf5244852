# yaml-language-server: $schema=../scenario.schema.json
why: An agent that deletes the installed dependencies fails its own row, and no other.
settings: {BOOTSTRAP: touch deps}
queue:
  - {check: test -f deps && grep -q done Q-01.txt}
  - {check: test -f deps && grep -q done Q-02.txt}
  - {check: test -f deps && grep -q done Q-03.txt}
claude:
  Q-01: {writes: {deps: null, Q-01.txt: done}}
  Q-02: {writes: {Q-02.txt: done}}
  Q-03: {writes: {Q-03.txt: done}}
expect:
  rows: {Q-01: blocked, all: done}
  events: {event: lane_ready, count: 2}
  log: lane 1 was made again
