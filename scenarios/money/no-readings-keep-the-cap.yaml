# yaml-language-server: $schema=../scenario.schema.json
why: A key's runs tell of no window, so the default cap holds for any five hours.
settings: {LANES: 1, BILLING: api, NIGHT_CAP_USD: 500}
account: {api_key: environment}
queue: 20
claude:
  work: {costs: 10, takes: 20m, times: always}
expect:
  events: [{event: waiting, says: $40 per 5 h}]
  spend: {min: 78, max: 82}
