# yaml-language-server: $schema=../scenario.schema.json
why: One lane spends all the quota that there is, so more would only leave rows half done.
account: {plan: {five_hour: 6}}
queue: 60
claude:
  work: {takes: 20m, costs: 3, times: always}
expect:
  commits: 4
  never: [lanes_set]
