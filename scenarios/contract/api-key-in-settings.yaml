# yaml-language-server: $schema=../scenario.schema.json
why: If an API key reaches claude all the same, the run is stopped at its first event.

queue: 2
account: {api_key: settings}

expect:
  events: {event: interrupted, fields: {cause: api key}}
  launches: [{count: 1}]
  end: API key
  billed: 0
  commits: 0
