# yaml-language-server: $schema=../scenario.schema.json
why: A flaky suite blocks no innocent row, even if it fails twice running, and its test is named.
settings: {SUITE: pytest}
queue: 2
files:
  test_network.py: |
    import os
    def test_timeout():
        assert os.system("flaky network 2 4 5") == 0
expect:
  rows: {all: {result: verified, attempts: 1}}
  launches: {role: review, count: 0}
  report: test_timeout
