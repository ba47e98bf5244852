# yaml-language-server: $schema=../scenario.schema.json
why: The dependencies that an agent deletes are put back before its check, so no row fails.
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
  rows: {all: done}
  events: {event: lane_ready, count: 1}
