# yaml-language-server: $schema=../scenario.schema.json
why: A run that shows an API key anyway is stopped, and so is the night.
account: {api_key: settings}
queue: 2
expect:
  end: claude used an API key
  rows: {all: {status: pending, attempts: 0}}
  billed: 0
