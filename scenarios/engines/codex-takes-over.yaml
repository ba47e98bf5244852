# yaml-language-server: $schema=../scenario.schema.json
why: When Claude meets its limit in mid-row, Codex finishes the row from the work so far, at no cost in
  attempts.
settings: {ENGINES: "claude,codex"}
account: {plan: {five_hour: 3}}
queue: 2
claude:
  Q-01: {costs: 6, takes: 25m}
expect:
  rows: {all: {result: verified, attempts: 1}}
  launches:
    - {row: Q-01, engine: claude}
    - {row: Q-01, engine: codex, resumed: false, at: "23:15", prompt: [was cut short, work done so far]}
    - {row: Q-02, engine: codex}
