# yaml-language-server: $schema=../scenario.schema.json
why: MODEL serves every row that names none, its review and the summary.
settings: {MODEL: haiku}
queue: [{agent: mechanical-worker}, {agent: stream-worker}, {model: opus}]
expect:
  launches: [{model: haiku, count: 4}, {row: Q-03, model: opus}]
