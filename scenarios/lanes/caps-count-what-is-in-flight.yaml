# yaml-language-server: $schema=../scenario.schema.json
why: Four lanes together stay within the cap, to one response each.
settings: {LANES: 4, NIGHT_CAP_USD: 12}
queue: 6
claude:
  work: {costs: 10, takes: 20m, times: always}
expect:
  end: night cap
  spend: {min: 11, max: 16}
