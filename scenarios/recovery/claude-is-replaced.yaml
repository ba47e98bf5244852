# yaml-language-server: $schema=../scenario.schema.json
why: While the executable is missing the night probes, and it spends no attempt.
queue: 2
events: [{do: remove_claude, at: "23:05", lasts: 8m}]
expect:
  rows: {all: {status: done, attempts: 1}}
