# yaml-language-server: $schema=../scenario.schema.json
why: An unfamiliar wording of a limit is a limit, and a passing 429 is not.
queue: 2
claude:
  Q-01: {ends: limit, lasts: 25m, reset_as: text, says: "Session limit reached ∙ resets in 25m"}
  Q-02:
    ends: transient
    says: "API Error: Server is temporarily limiting requests (not your usage limit)"
expect:
  rows: {all: {status: done, attempts: 1}}
  launches:
    - {row: Q-01, resumed: true, at: "23:30", within: 15s}
    - {row: Q-02, resumed: true, at: "23:45:20", within: 15s}
