# yaml-language-server: $schema=../scenario.schema.json
why: With nothing in the way, each row is checked and lands as one commit.

queue:
  - Add a changelog
  - {item: Greet the user, check: grep -q hello greeting.txt}
  - {item: Remove the old script, check: test ! -f old.sh}
files:
  old.sh: echo old

expect:
  rows:
    all: {status: done, attempts: 1, result: verified}
  files: {greeting.txt: hello, old.sh: null}
  commits: 3
  exit_status: 0
  survivors: 0
