# yaml-language-server: $schema=../scenario.schema.json
why: A session that the API refuses for good is dropped. A fresh one goes on from the kept work.
queue: 1
claude:
  Q-01:
    ends: error
    says: "API Error: 400 messages.7.content.1: `thinking` blocks in the latest assistant message cannot be modified"
expect:
  rows: {Q-01: {result: verified, attempts: 1}}
  launches: [{row: Q-01}, {row: Q-01, resumed: false, prompt: work done so far}, {role: probe, count: 0}]
