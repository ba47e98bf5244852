# yaml-language-server: $schema=../scenario.schema.json
why: Each agent is told the rules by which its answer will be judged.
files:
  my-projects/WORKFLOW.md: |
    ## 無人自動実行
    Tests: `echo ok`
queue: [{}, {check: ""}]
claude:
  Q-01: {answer: {findings: [{where: cart.py, what: It rounds twice.}]}}
  Q-02: {writes: {cart.py: total = 1}}
expect:
  launches:
    - {row: Q-01, prompt: Run the check and the suite yourself}
    - {role: review, row: Q-02, prompt: leaves out a test that would fit}
    - {role: closeout, prompt: Its check is one of `echo ok`}
