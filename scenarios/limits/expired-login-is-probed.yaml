# yaml-language-server: $schema=../scenario.schema.json
why: An expired login is reported once and probed every 2 minutes. No row is retried against it.
account:
  troubles: [{kind: auth, at: "23:05", lasts: 1h}]
queue: 2
expect:
  rows: {all: {status: done, attempts: 1}}
  launches: [{role: work, count: 3}, {role: probe, count: {min: 29, max: 31}}]
  notifications: [{says: claude auth login, count: 1}]
