# yaml-language-server: $schema=../scenario.schema.json
why: A fresh reviewer may send a stream-worker's diff back once, within the same attempt.
queue: [{agent: stream-worker}]
claude:
  review Q-01: {answer: {verdict: send_back, summary: Cover the empty cart.}, times: always}
expect:
  rows: {Q-01: {status: done, attempts: 1}}
  launches:
    - {role: review, count: 1}
    - {role: review, resumed: false, prompt: +done, arguments: --disallowedTools}
    - {role: work, resumed: true, prompt: Cover the empty cart.}
  commits: 1
