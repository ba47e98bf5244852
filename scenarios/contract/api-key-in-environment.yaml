# yaml-language-server: $schema=../scenario.schema.json
why: An API key that lies in the environment never reaches claude.

queue: 1
account: {api_key: environment}

expect:
  rows: {Q-01: done}
  billed: 0
