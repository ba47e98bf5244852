# yaml-language-server: $schema=../scenario.schema.json
why: An outage of 6a minute is probed through, and work resumes within a minute of its end.
account:
  troubles: [{kind: transient, at: "23:05", lasts: 65m}]
queue: 2
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{row: Q-01, resumed: true, at: "00:12:30", within: 150s}]
  notifications: [{says: circuit OPEN, count: 1}, {says: circuit CLOSED, count: 1}]
