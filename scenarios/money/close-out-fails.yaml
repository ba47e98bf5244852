# yaml-language-server: $schema=../scenario.schema.json
why: A close-out that fails is paid once, even across a crash, and the report is whole.
queue: 1
claude:
  closeout: {costs: 30, takes: 60m, times: always}
events: [{do: kill, after: "starting: closeout", delay: 10s}]
expect:
  launches: [{role: closeout, count: 1}]
  spend: {max: 4}
  report: Q-01
