# yaml-language-server: $schema=../scenario.schema.json
why: >-
  A row that changes a manifest gets the set-up again before its check. The other lane follows
  before its next row, and a row that changes no manifest pays nothing.
settings: {BOOTSTRAP: touch installed, LANES: 2}
files: {package.json: "{}\n"}
queue: 4
claude:
  Q-01: {takes: 5m, writes: {Q-01.txt: done, package.json: "{ }\n"}}
expect:
  rows: {all: done}
  events:
    - {event: checked, row: Q-01, fields: {purpose: set-up, lane: 1}}
    - {event: checked, row: Q-01, fields: {purpose: check}}
    - {event: checked, fields: {purpose: set-up, lane: 2}}
    - {event: checked, row: Q-02, fields: {purpose: check}}
    - {event: checked, fields: {purpose: set-up, row: Q-03}, count: 0}
