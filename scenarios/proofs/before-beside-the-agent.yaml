# yaml-language-server: $schema=../scenario.schema.json
why: Once a check has been slow, the next runs on the old code while its agent is still working.
settings: {PERMISSIONS: sandbox}
queue:
  - {check: sleep 120 && grep -q done Q-01.txt}
  - {check: sleep 120 && grep -q done Q-02.txt}
expect:
  rows: {all: {result: verified}}
  events:
    - {event: launched, row: Q-02, at: 14m}
    - {event: checked, row: Q-02, fields: {purpose: before, lane: 1001}, at: 16m}
    - {event: ended, at: 24m}
    - {event: settled, row: Q-02, at: 26m}
    - {event: checked, row: Q-02, count: 3}
