# yaml-language-server: $schema=../scenario.schema.json
why: With ALLOW_OVERAGE=1 the night goes on, and is billed.
settings: {ALLOW_OVERAGE: 1}
account: {plan: {five_hour: 5}, overage: true}
queue: 1
claude:
  Q-01: {costs: 9, takes: 45m}
expect:
  never: [interrupted, waiting]
  billed: {min: 3}
