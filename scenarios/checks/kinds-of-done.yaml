# yaml-language-server: $schema=../scenario.schema.json
why: Verified, reviewed, no-op and unverified rows are told apart.
queue: [{}, {check: "true"}, {check: "true"}, {agent: researcher}]
claude:
  Q-03: {answer: {status: no_change_needed}}
  Q-04: {work: none, answer: {sources: [docs/rates.pdf]}}
expect:
  rows:
    Q-01: {result: verified}
    Q-02: {result: reviewed}
    Q-03: {result: no-op}
    Q-04: {result: unverified, evidence: docs/rates.pdf}
  launches: [{row: Q-04, arguments: [WebSearch, WebFetch]}]
  log: Q-02 check passes already on the old code
  commits: 2
