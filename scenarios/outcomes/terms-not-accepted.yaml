# yaml-language-server: $schema=../scenario.schema.json
why: Terms that must be accepted are the account's matter. The row is refunded, and you are told once.
queue: 2
claude:
  Q-01:
    ends: auth
    lasts: 10m
    says: "API Error: 400 We have updated our Consumer Terms. You need to accept them at claude.ai to continue."
expect:
  rows: {all: {status: done, attempts: 1}}
  notifications: [{says: Accept the terms, count: 1}]
  launches: [{role: work, count: 3}]
