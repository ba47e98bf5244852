# yaml-language-server: $schema=../scenario.schema.json
why: A run on an API key says nothing of the plan's window, so FRESH_AT is kept by the clock alone.
settings: {STOP_AT: 2h, NIGHT_CAP_USD: 20, BILLING: api, FRESH_AT: "04:30"}
account: {resets: {five_hour: +1h}, api_key: environment}
queue: 1
claude:
  Q-01: {takes: 40m}
expect:
  end: fresh for 04:30
  ended_at: "23:30"
