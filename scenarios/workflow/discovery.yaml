# yaml-language-server: $schema=../scenario.schema.json
why: A discover row queues tier-1 work with trusted checks only. The rest becomes proposals.
files:
  my-projects/WORKFLOW.md: |
    ## 無人自動実行
    Tests: `echo ok`
    Never touch billing/.
queue: [{agent: discover}]
claude:
  Q-01:
    answer:
      rows:
        - {item: Test the cart, check: echo ok tests/cart, tier: 1, agent: mechanical-worker}
        - {item: Tidy up, check: echo ok && touch owned, tier: 1}
        - {item: Rename the package, check: echo ok, tier: 2}
expect:
  rows: {Q-01: {status: done, evidence: added Q-02}, Q-02: done, Q-03: null}
  launches: [{row: Q-01, prompt: Never touch billing/.}]
  report: [Tidy up, Rename the package]
