# yaml-language-server: $schema=../scenario.schema.json
why: A row that fails on the first of MODELS goes to the next with its work and the check's output,
  although gates are on.
settings: {MODELS: "sonnet,opus", EFFORT: low}
queue: 2
claude:
  Q-01: {work: partial, answer: {summary: I tried the parser.}}
expect:
  rows: {Q-01: {result: verified, attempts: 2}, Q-02: {result: verified, attempts: 1}}
  launches:
    - {row: Q-01, model: sonnet, arguments: --effort low}
    - row: Q-01
      model: opus
      resumed: false
      prompt: [Another agent began, I tried the parser., work done so far, It failed (exit]
    - {row: Q-02, model: sonnet}
