# yaml-language-server: $schema=../scenario.schema.json
why: A later row changes what another test expects. That does not undo what an earlier row proved.
queue: [{check: pytest tests}, {check: pytest tests}]
files:
  rate.txt: low
  tests/test_sum.py: |
    import os
    def test_sum():
        assert os.system("grep -q fixed sum.txt") == 0
  tests/test_rate.py: |
    import os
    def test_rate():
        assert os.system("grep -q low rate.txt") == 0
claude:
  Q-01: {work: none, writes: {sum.txt: fixed}}
  Q-02:
    work: none
    writes:
      rate.txt: high
      tests/test_rate.py: |
        import os
        def test_rate():
            assert os.system("grep -q high rate.txt") == 0
expect:
  rows: {Q-01: {result: verified}, Q-02: {result: reviewed}}
