# yaml-language-server: $schema=../scenario.schema.json
why: Two rows refused in succession mean that the set-up is wrong.
queue: 3
claude:
  work: {ends: usage_error, times: always}
expect:
  end: the set-up is wrong
  rows: {Q-03: pending}
