# yaml-language-server: $schema=../scenario.schema.json
why: After STOP is deleted, iteration numbers go on and the report is written anew.
queue: 2
events:
  - {do: stop, at: "23:05"}
  - {do: edit_scratch, at: "23:40", files: {STOP: null}}
  - {do: start, at: "23:41"}
until: "01:00"
expect:
  rows: {all: {status: done, attempts: 1}}
  events:
    - {event: night_ended, says: STOP file}
    - night_resumed
    - {event: claimed, row: Q-02, says: iter-002}
  report: {has: queue empty, lacks: STOP file}
