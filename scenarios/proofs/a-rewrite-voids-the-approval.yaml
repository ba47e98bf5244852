# yaml-language-server: $schema=../scenario.schema.json
why: Work that is rewritten after a conflict is reviewed again, since its approval was of another diff.
settings: {LANES: 2}
queue: [{check: "true"}, {}]
claude:
  Q-01: [{takes: 5m, writes: {shared.txt: first}}, {writes: {shared.txt: rewritten}}]
  review Q-01: [{takes: 9m}, {answer: null}]
  Q-02: {work: done, writes: {shared.txt: second}}
expect:
  rows: {Q-01: {result: unverified}, Q-02: {result: verified}}
  events:
    - {event: reviewed, fields: {verdict: approved}}
    - {event: sent_back, says: conflicts}
    - {event: reviewed, fields: {verdict: no verdict}}
  files: {shared.txt: rewritten}
