# yaml-language-server: $schema=../scenario.schema.json
why: Killed runs that reported no cost still count toward the night's cap.
settings: {NIGHT_CAP_USD: 10, BILLING: api}
account: {api_key: environment}
queue: 5
claude:
  Q-01: {ends: killed, costs: 4}
  Q-02: {costs: 20}
events: [{do: kill, at: "23:17"}]
expect:
  end: night cap reached ($10)
  spend: {max: 11}
  rows: {Q-02: {status: pending, attempts: 0}}
