# yaml-language-server: $schema=../scenario.schema.json
why: A window that resets in the night has no dollar cap. The one that you wake up to gets $40.
settings: {LANES: 1}
account: {plan: {five_hour: 100, seven_day: 2000}}
queue: 20
claude:
  work: {costs: 10, takes: 20m, times: always}
expect:
  end: $40 in your waking window
  spend: {min: 138, max: 141}
