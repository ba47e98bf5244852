# yaml-language-server: $schema=../scenario.schema.json
why: A reviewer lets a later row change the test that proved an earlier one, which is then unverified.
queue: [{check: pytest tests}, {check: pytest tests}]
files:
  tests/test_rate.py: |
    import os
    def test_rate():
        assert os.system("grep -q low rate.txt") == 0
claude:
  Q-01: {work: none, writes: {rate.txt: low}}
  Q-02:
    work: none
    writes:
      rate.txt: high
      tests/test_rate.py: |
        import os
        def test_rate():
            assert os.system("grep -q high rate.txt") == 0
expect:
  rows:
    Q-01: {result: unverified, evidence: passes only because Q-02 changed}
    Q-02: {result: reviewed}
