# yaml-language-server: $schema=../scenario.schema.json
why: A watchdog that dies while it writes the queue leaves it whole, and its lock is broken at once.
queue: 2
events: [{do: crash_before_rename, at: "23:05", path: queue.md}]
expect:
  rows: {all: {status: done, attempts: 1}}
  events: [revived, lock_broken]
  launches: [{row: Q-02, at: "23:10"}]
  commits: 2
