# yaml-language-server: $schema=../scenario.schema.json
why: Half a line at the end of the journal loses nothing.
queue: 2
events: [{do: tear_append, at: "23:05", path: journal.jsonl}]
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{role: work, count: 2}]
