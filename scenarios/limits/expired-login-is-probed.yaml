# yaml-language-server: $schema=../scenario.schema.json
why: An expired login is reported once and probed every 5 minutes. No row is retried against it.
account:
  troubles: [{kind: auth, at: "23:05", lasts: 1h}]
queue: 2
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{role: work, count: 3}, {role: probe, count: {min: 11, max: 13}}]
  notifications: [{says: claude auth login, count: 1}]
