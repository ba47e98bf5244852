# yaml-language-server: $schema=../scenario.schema.json
why: A full disk pauses the night and is reported. It costs no attempt.
queue: 3
events: [{do: fill_disk, at: "23:15", lasts: 1h}]
expect:
  rows: {all: {status: done, attempts: 1}}
  notifications: [{says: held up, count: 1}]
