# yaml-language-server: $schema=../scenario.schema.json
why: The check decides, so a run that gives no structured answer still lands.
queue: 1
claude:
  Q-01: {answer: null}
expect:
  rows: {Q-01: {result: verified}}
