# yaml-language-server: $schema=../scenario.schema.json
why: A later row undoes an earlier one, which loses its standing. The report names the culprit.
queue: 5
claude:
  Q-03: {work: done, writes: {Q-01.txt: null}}
expect:
  rows: {Q-01: {result: broken, evidence: Q-03 broke its check}, all: {result: verified}}
  events:
    - {event: checked, row: Q-01, fields: {purpose: search}}
    - {event: demoted, row: Q-01}
  report: Q-03 broke its check
