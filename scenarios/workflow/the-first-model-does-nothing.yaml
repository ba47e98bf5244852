# yaml-language-server: $schema=../scenario.schema.json
why: A row that the first of MODELS leaves unchanged goes to the next, and does not end the night.
settings: {MODELS: "haiku,opus", NO_PROGRESS_MAX: 1}
queue: 1
claude:
  Q-01: {work: none}
expect:
  rows: {all: done}
