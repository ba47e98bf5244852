# yaml-language-server: $schema=../scenario.schema.json
why: The suite fails once at the start, and the watchdog dies before its second run. No row starts
  until that has been made, so rows are still held to the suite.
settings: {LANES: 2, SUITE: "flaky suite 1 && test -f README.md"}
files: {README.md: A project}
queue: 1
claude:
  Q-01: {work: done, writes: {README.md: null}}
events: [{do: kill, after: baseline suite failed}]
expect:
  rows: {Q-01: blocked}
  events: [revived, {event: checked, fields: {purpose: baseline suite, passed: true}}, claimed]
