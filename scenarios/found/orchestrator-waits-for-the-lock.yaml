# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator that finds the queue locked marks its row before it exits, so the row is
  checked and is not worked on twice.
self_claiming: true
queue: 1
events:
  - {do: hold_queue_lock, at: +8m, lasts: 4m3s}
expect:
  rows: {Q-01: {status: done, attempts: 1, result: verified}}
  launches: [{role: orchestrate, count: 1}]
