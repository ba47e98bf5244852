# yaml-language-server: $schema=../scenario.schema.json
why: A row that breaks the suite does not land, and a row that deletes tests is flagged.
settings: {SUITE: grep -q ok core.txt}
files: {core.txt: ok, tests/test_old.py: "def test_old(): ..."}
queue: 2
claude:
  Q-01: {writes: {Q-01.txt: done, core.txt: red}}
  Q-02: {writes: {Q-02.txt: done, tests/test_old.py: null}}
expect:
  rows:
    Q-01: {status: blocked, evidence: suite failed}
    Q-02: done
  log: [baseline suite passed, final suite passed]
  report: removes 1 test
