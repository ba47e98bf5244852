# yaml-language-server: $schema=../scenario.schema.json
why: A killed watchdog is back in a second, and one that keeps dying is left for a quarter of an hour.
queue: 1
claude:
  Q-01: {takes: 40m}
events:
  - {do: kill, at: 1m}
  - {do: kill, at: 2m}
  - {do: kill, at: 3m}
  - {do: kill, at: 4m}
  - {do: kill, at: 5m}
  - {do: kill, at: 6m}
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  events:
    - {event: revived, at: 61s, within: 0.5s}
    - {event: revived, at: 316s, within: 0.5s}
    - {event: revived, at: 21m}
