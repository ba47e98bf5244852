# yaml-language-server: $schema=../scenario.schema.json
why: A check that passed already proves nothing. An approval gives `reviewed`, and no verdict less.
queue: [{item: Refactor the parser, check: "true"}, {check: "true"}]
claude:
  review Q-02: {answer: null}
expect:
  rows: {Q-01: {result: reviewed}, Q-02: {result: unverified}}
  launches: {role: review, row: Q-01, prompt: [Refactor the parser, Q-01.txt, passed already]}
  report: [Reviewed, Unverified]
  commits: 2
