# yaml-language-server: $schema=../scenario.schema.json
why: A crash, a hang, an outage, a full context and too many turns each lead to the right retry.

settings: {MAX_TURNS: 8, MAX_ATTEMPTS: 5}
queue: 1
claude:
  Q-01: [killed, hang, transient, context, max_turns, {answer: null}]

expect:
  rows:
    Q-01: {status: done, attempts: 5}
  events:
    - {event: ended, fields: {kind: killed, estimated: true}}
    - {event: interrupted, fields: {cause: idle}}
    - {event: ended, fields: {kind: transient}}
    - {event: ended, fields: {kind: context}}
    - {event: ended, fields: {kind: max_turns}}
    - {event: ended, fields: {kind: ok}}
  survivors: 0
