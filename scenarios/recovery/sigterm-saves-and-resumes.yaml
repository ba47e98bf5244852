# yaml-language-server: $schema=../scenario.schema.json
why: SIGTERM ends the agent with the watchdog, costs no attempt, and the next firing resumes.
queue: 1
claude:
  Q-01: {takes: 30m, costs: 3}
events: [{do: terminate, at: "23:12:10"}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  events: [{event: interrupted, says: shutdown}, paused, watchdog_exit, watchdog_up]
  never: [revived]
  launches: [{row: Q-01, resumed: true, at: "23:13", within: 1s}]
  spend: {max: 3.3}
