# yaml-language-server: $schema=../scenario.schema.json
why: When claude refuses a row and the probe too, the night stops and says what to mend.
queue: 3
claude:
  Q-01: {ends: usage_error, says: "error: unknown option '--json-schema'"}
  probe: {ends: usage_error, says: "error: unknown option '--tools'"}
expect:
  end: the set-up is wrong
  rows:
    Q-01: {status: blocked, attempts: 0}
    Q-02: {status: pending, attempts: 0}
  report: unknown option
