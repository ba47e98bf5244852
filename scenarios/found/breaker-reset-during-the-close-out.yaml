# yaml-language-server: $schema=../scenario.schema.json
why: A night that has begun to close out finishes that, even if the breaker is reset meanwhile.
settings: {STOP_AT: 2h}
queue: [{check: sleep 60 && grep -q done a.txt}, {}]
events:
  - {do: open_breaker, at: "23:05", lasts: 3h}
  - {do: reset_breaker, after: closing out, delay: 30s}
expect:
  end: manual hold
  rows: {Q-01: done, Q-02: pending}
