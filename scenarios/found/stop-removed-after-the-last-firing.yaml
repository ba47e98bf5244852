# yaml-language-server: $schema=../scenario.schema.json
why: Deleting STOP long after the night starts nothing, since its task is gone.
settings: {STOP_AT: 2h}
queue: 1
events: [{do: edit_scratch, at: +9h, files: {STOP: null}}]
until: +10h
expect:
  events: [{event: watchdog_up, count: 1}]
