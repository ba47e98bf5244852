# yaml-language-server: $schema=../scenario.schema.json
why: A reboot is not the row's fault. Its session resumes.
queue: 1
claude:
  Q-01: {takes: 40m, costs: 4}
events: [{do: reboot, at: "23:22"}]
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches: [{row: Q-01, resumed: true}]
  spend: {max: 4.3}
