# yaml-language-server: $schema=../scenario.schema.json
why: A project row that completes no step gets no follow-on row.
gates: none
queue: [{item: 0042 wave 1 from step 2, agent: project}]
claude:
  Q-01: {next_step: 2, times: always}
expect:
  rows: {Q-01: {status: blocked, attempts: 3}, Q-02: null}
