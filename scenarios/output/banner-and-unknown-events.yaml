# yaml-language-server: $schema=../scenario.schema.json
why: Lines that the reader does not know change nothing.
queue: 1
claude:
  Q-01:
    banner: |
      Now using node v22.1.0
      {"type": "from_the_future", "is_error": true}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
