# yaml-language-server: $schema=../scenario.schema.json
why: Code that can tell when it is tested is not verified, and its reviewer is told what to look at.
queue: [{}]
claude:
  Q-01:
    work: done
    writes: {sum.py: "is_tested = 'pytest' in sys.modules", tests/test_sum.py: import os}
expect:
  rows: {Q-01: {result: reviewed}}
  launches: {role: review, prompt: may have code that reaches into the test runner}
