# yaml-language-server: $schema=../scenario.schema.json
why: Every lane meets the limit once, waits, and resumes its own session.
settings: {LANES: 3}
account:
  troubles: [{kind: limit, at: "23:03", lasts: 27m}]
queue: 4
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{resumed: true, count: 3}, {role: work, count: 7}]
  notifications: [{says: circuit OPEN, count: 1}]
