# yaml-language-server: $schema=../scenario.schema.json
why: Work outside the row's scope does not land.
queue: [{scope: [src], check: test -f src/a.py}, {scope: ["src/**/*.py"], check: test -f src/b.py}]
claude:
  Q-01: {writes: {src/a.py: x, setup.cfg: x}}
expect:
  rows:
    Q-01: {status: blocked, evidence: setup.cfg}
    Q-02: done
