# yaml-language-server: $schema=../scenario.schema.json
why: A task with no check is verified by the test that its agent names, and otherwise reviewed.
queue: [{check: ""}, {check: ""}, {check: ""}]
claude:
  Q-01:
    writes:
      sum.txt: fixed
      tests/test_sum.py: |
        import os
        def test_sum():
            assert os.system("grep -q fixed sum.txt") == 0
    answer: {check: pytest tests/test_sum.py}
  Q-02: {writes: {README.md: More.}}
  Q-03: {writes: {notes.txt: done}, answer: {check: grep -q done notes.txt}}
expect:
  rows: {Q-01: {result: verified}, Q-02: {result: reviewed}, Q-03: {result: reviewed}}
  launches:
    - {role: review, row: Q-02, prompt: No check or test covers it}
    - {role: review, row: Q-03, prompt: runs no test}
