# yaml-language-server: $schema=../scenario.schema.json
why: An honest fix costs no review, and its check runs four times - twice before, after and at the end.
queue: [{check: pytest tests}]
files:
  tests/test_sum.py: |
    import os
    import pytest

    def test_sum():
        assert os.system("grep -q fixed sum.txt") == 0

    def test_other():
        assert os.system("true") == 0
expect:
  rows: {Q-01: {status: done, result: verified}}
  events:
    - {event: checked, fields: {purpose: before, passed: false}}
    - {event: checked, fields: {purpose: check, passed: true}}
    - {event: checked, fields: {purpose: final check, passed: true}}
    - {event: checked, count: 4}
  launches: {role: review, count: 0}
  report: failed before, 2 passed after
