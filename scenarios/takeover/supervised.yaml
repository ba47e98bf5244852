# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator that hangs is ended and its claim released, even after the watchdog's death.
self_claiming: true
queue: 1
claude:
  Q-01: hang
events: [{do: kill, at: "23:02"}]
expect:
  rows: {Q-01: {status: done, attempts: 2}}
  events: [adopted, {event: interrupted, says: idle}, {event: orchestrated, says: released 1}]
