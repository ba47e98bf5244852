# yaml-language-server: $schema=../scenario.schema.json
why: With paid overage allowed no window bounds the bill, so the default cap holds for any five hours.
settings: {LANES: 1, ALLOW_OVERAGE: 1}
account: {plan: {five_hour: 10}, overage: true}
queue: 20
claude:
  work: {costs: 10, takes: 20m, times: always}
expect:
  spend: {min: 78, max: 82}
