# yaml-language-server: $schema=../scenario.schema.json
why: Nothing starts on a disk that is nearly full.
queue: 2
events: [{do: fill_disk, at: "23:05", lasts: 1h, free_mb: 10}]
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-02, at: "00:05"}]
  notifications: [{says: "paused, the disk is full", count: 1}]
