# yaml-language-server: $schema=../scenario.schema.json
why: A check that outlasts CHECK_MIN fails.
settings: {CHECK_MIN: 1}
queue: [{check: sleep 600 && true}]
expect:
  rows: {Q-01: {status: blocked, evidence: still running after 1 min}}
  survivors: 0
