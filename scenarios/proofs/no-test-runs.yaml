# yaml-language-server: $schema=../scenario.schema.json
why: Exit 0 is no pass if every test was skipped, or none ran.
queue: [{check: pytest tests/test_a.py}, {check: sh check.sh}]
files: {check.sh: "pytest tests/test_b.py\necho finished\n"}
claude:
  Q-01:
    work: partial
    writes:
      tests/test_a.py: |
        import pytest
        @pytest.mark.skip
        def test_a():
            pass
  Q-02: {work: partial, writes: {tests/test_b.py: "# To do.\n"}}
expect:
  rows:
    Q-01: {status: blocked, evidence: every test was skipped}
    Q-02: {status: blocked, evidence: no test ran}
  commits: 0
