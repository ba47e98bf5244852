# yaml-language-server: $schema=../scenario.schema.json
why: A wave goes through checkpoints that stay off the branch, and lands once its check passes.
queue:
  - {item: 0042 wave 1 from step 1, agent: project, check: grep -q done wave.txt}
  - {after: [Q-01]}
claude:
  Q-01: {next_step: 2}
  Q-03: {next_step: 4}
expect:
  rows:
    Q-01: {result: checkpoint, evidence: continued in Q-03}
    Q-03: {result: checkpoint}
    Q-04: {result: verified, attempts: 1}
  launches:
    - {row: Q-01, prompt: steps 1-1, arguments: Skill}
    - {row: Q-03, prompt: [steps 2-3, The work done so far]}
    - {row: Q-04, prompt: steps 4-7}
    - {row: Q-02}
  commits: 2
