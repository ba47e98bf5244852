# yaml-language-server: $schema=../scenario.schema.json
why: A review that crashes, or that the night has no time for, is reported and holds nothing.
queue: [{agent: stream-worker}, {agent: stream-worker}]
claude:
  review Q-01: killed
  review Q-02: {ends: limit, lasts: 2d}
expect:
  rows: {all: {status: done, result: verified}}
  events: [{event: reviewed, says: no verdict, count: 2}]
  report: no verdict
