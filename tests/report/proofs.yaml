why: A night with each standing that a landed row can have, a flaky suite and work left undone.
start: 2027-01-04 23:00
settings: {SUITE: pytest test_network.py}
files:
  test_network.py: |
    import os
    def test_timeout():
        assert os.system("flaky network 2") == 0
  tests/test_sum.py: |
    import os
    def test_sum():
        assert os.system("grep -q fixed sum.txt") == 0
    def test_other():
        assert os.system("true") == 0
  tests/test_tax.py: |
    import os
    def test_tax():
        assert os.system("grep -q fixed tax.txt") == 0
queue:
  - {item: Add up the basket, check: pytest tests/test_sum.py}
  - {item: Split the parser, check: "true"}
  - {item: Rename the loader, check: "true"}
  - {item: Keep the export}
  - {item: Tidy the folder}
  - {item: Round the tax, check: pytest tests/test_tax.py}
claude:
  review Q-02: {answer: {verdict: approve, summary: It only moves functions.}}
  review Q-03: {answer: null}
  Q-05: {work: done, writes: {Q-04.txt: null}}
  Q-06:
    work: partial
    answer: {status: unfinished, summary: Net prices are rounded., follow_on: Round gross prices too.}
