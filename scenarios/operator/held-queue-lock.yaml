# yaml-language-server: $schema=../scenario.schema.json
why: The night waits for a queue lock, and takes it once it is ten minutes old.
queue: 2
events: [{do: hold_queue_lock, at: "23:05"}]
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-02, at: "23:15"}]
