# yaml-language-server: $schema=../scenario.schema.json
why: An API key in the environment never reaches claude.
account: {api_key: environment}
queue: 1
expect:
  rows: {Q-01: done}
  billed: 0
