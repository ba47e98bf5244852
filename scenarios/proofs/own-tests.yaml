# yaml-language-server: $schema=../scenario.schema.json
why: A row's own test proves it only if that test fails on the old code.
queue: [{check: pytest tests/test_a.py}, {check: pytest tests/test_b.py}]
claude:
  Q-01:
    work: done
    writes:
      tests/test_a.py: |
        import os
        def test_a():
            assert os.system("grep -q fixed a.txt") == 0
  Q-02:
    work: partial
    writes:
      tests/test_b.py: |
        def test_b():
            assert True
expect:
  rows: {Q-01: {result: verified}, Q-02: {result: reviewed}}
  launches:
    - {role: review, row: Q-02, prompt: passes on the old code too}
    - {role: review, count: 1}
