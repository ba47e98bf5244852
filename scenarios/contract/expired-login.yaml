# yaml-language-server: $schema=../scenario.schema.json
why: An expired login is announced once and probed, and the night goes on when it is renewed.

queue: 1
account:
  troubles: {kind: auth, at: 2m, lasts: 12m}

expect:
  rows:
    Q-01: {status: done, attempts: 1}
  events:
    - {event: ended, fields: {kind: auth}}
    - {event: launched, fields: {role: probe}}
    - {event: ended, fields: {kind: auth}}
    - {event: ended, fields: {kind: ok}}
  launches: [{role: probe, count: 5}, {row: Q-01, resumed: true}]
  notifications: {says: claude auth login, count: 1}
