# yaml-language-server: $schema=../scenario.schema.json
why: An orchestrator claims its own rows. A false "done" is reverted and reopened.
self_claiming: true
queue: 2
claude:
  Q-01: {work: partial}
  Q-02: {ends: limit, lasts: 20m}
expect:
  rows:
    Q-01: {status: done, attempts: 2, result: verified}
    Q-02: {status: done, attempts: 1}
  files: {Q-01.draft: null}
  kept: {Q-01: Q-01.draft}
  launches: [{role: orchestrate, arguments: [away-orchestrator, bypassPermissions]}]
