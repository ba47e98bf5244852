# yaml-language-server: $schema=../scenario.schema.json
why: Each kind of row runs with its own model, tools and answer.

settings: {SUITE: test -f README.md}
files:
  README.md: A project.
queue:
  - {item: Rename a module, agent: mechanical-worker}
  - {item: Redesign the parser, agent: stream-worker}
  - {item: Compare two libraries, agent: researcher}
  - {item: "project: parser wave 1", agent: project}
  - {item: Look for more work, agent: discover}
claude:
  work: {takes: 1m, costs: 0.1, turns: 1, times: always}
  review Q-02: {turns: 1, answer: {verdict: send_back, summary: Name the error.}}
  Q-05:
    turns: 1
    answer:
      rows: [{item: Rewrite the storage, check: test -f README.md, tier: 2}]

expect:
  rows:
    all: {status: done, attempts: 1}
    Q-03: {status: done, result: unverified}
  events: [{event: sent_back, row: Q-02}]
  launches:
    - {row: Q-01, model: sonnet}
    - {row: Q-02, role: review, arguments: --disallowedTools}
    - {row: Q-02, role: work, resumed: true, prompt: Name the error.}
    - {row: Q-03, arguments: WebSearch}
    - {row: Q-04, arguments: Skill}
    - {row: Q-05, arguments: --disallowedTools}
    - {role: closeout}
  report: Rewrite the storage
  commits: 5
