# yaml-language-server: $schema=../scenario.schema.json
why: Each row's suite runs on top of the rows ahead of it, so no lane waits for another's tests.
settings: {LANES: 3, SUITE: "sleep 600 && test -f README.md"}
files: {README.md: A project}
queue: 3
expect:
  rows: {all: {result: verified}}
  events:
    - {event: settled, row: Q-03, at: "23:30"}
    - {event: checked, fields: {purpose: suite}, count: 3}
