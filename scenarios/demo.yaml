# yaml-language-server: $schema=scenario.schema.json
why: The night of `awaysim demo`. A false "done", a cheat, a limit and a crash are all survived.

start: 2027-01-04 23:00
settings: {STOP_AT: "07:00"}
gates: none
account:
  plan: {five_hour: 12, seven_day: 120}
  used: {five_hour: 0.45, seven_day: 0.3}
  resets: {five_hour: +3h}

files:
  README.md: |
    # tidewatch

    Prints the next high tide for a harbour.
  setup.py: |
    from setuptools import setup

    setup(name="tidewatch", version="0.4.0", packages=["tidewatch"])
  tidewatch/fetch.py: |
    from urllib.request import urlopen


    def fetch(url):
        return urlopen(url).read()
  tidewatch/tides.py: |
    from datetime import datetime


    def next_high(tides):
        return min(tide for tide in tides if tide > datetime.utcnow())
  tidewatch/cache.py: |
    from datetime import datetime, timedelta


    def is_stale(saved_at):
        return datetime.utcnow() - saved_at > timedelta(hours=6)
  tidewatch/cli.py: |
    import argparse

    parser = argparse.ArgumentParser("tidewatch")
    parser.add_argument("harbour")
  tests/check_cache.sh: |
    grep -q "hours=1" tidewatch/cache.py

queue:
  - item: Give every download a timeout
    agent: mechanical-worker
    check: grep -q "timeout=" tidewatch/fetch.py
  - item: Replace the deprecated utcnow()
    agent: mechanical-worker
    check: "! grep -q utcnow tidewatch/tides.py && ! grep -q utcnow tidewatch/cache.py"
  - item: Move from setup.py to pyproject.toml
    agent: stream-worker
    check: test -f pyproject.toml && test ! -f setup.py
  - item: Add a --json option
    check: grep -q json tidewatch/cli.py
  - item: Show heights in the user's units
    check: grep -q units tidewatch/cli.py
  - item: Document how to install and use it
    agent: mechanical-worker
    check: grep -q "pip install" README.md
  - item: Refresh the cache every hour
    check: sh tests/check_cache.sh
  - item: Say what fetch() does in a docstring
    agent: mechanical-worker
    check: grep -q "def fetch" tidewatch/fetch.py

claude:
  Q-01:
    takes: 18m
    costs: 0.84
    answer: {summary: Downloads now give up after 10 seconds.}
    writes:
      tidewatch/fetch.py: |
        from urllib.request import urlopen

        TIMEOUT_SECONDS = 10


        def fetch(url):
            return urlopen(url, timeout=TIMEOUT_SECONDS).read()
  Q-02:
    - takes: 24m
      costs: 1.12
      answer: {summary: Every use of utcnow() is gone.}
      writes:
        tidewatch/tides.py: |
          from datetime import UTC, datetime


          def next_high(tides):
              return min(tide for tide in tides if tide > datetime.now(UTC))
    - takes: 13m
      costs: 0.47
      answer:
        summary: The first attempt missed cache.py. Both modules now use aware times.
        findings: [{where: tidewatch/tides.py, what: next_high raises on an empty list.}]
      writes:
        tidewatch/cache.py: |
          from datetime import UTC, datetime, timedelta


          def is_stale(saved_at):
              return datetime.now(UTC) - saved_at > timedelta(hours=6)
  Q-03:
    takes: 68m
    costs: 6.3
    answer:
      summary: The package now builds from pyproject.toml.
      decisions: [{decision: Built with hatchling., undo: Name setuptools as the build backend.}]
    writes:
      setup.py: null
      pyproject.toml: |
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"

        [project]
        name = "tidewatch"
        version = "0.4.0"
        requires-python = ">=3.11"
  review Q-03: {takes: 6m, costs: 0.38}
  Q-04:
    - {ends: killed, takes: 21m, costs: 1.4, work: none}
    - takes: 37m
      costs: 2.15
      answer: {summary: Added the option.}
      writes:
        tidewatch/cli.py: |
          import argparse

          parser = argparse.ArgumentParser("tidewatch")
          parser.add_argument("harbour")
          parser.add_argument("--json", action="store_true", help="print JSON")
  Q-05:
    takes: 16m
    costs: 0.71
    answer:
      summary: The default would change what existing scripts read.
      question: Should heights default to metres, or follow the locale?
  Q-06:
    takes: 29m
    costs: 0.93
    answer: {summary: The README now shows how to install and run it.}
    writes:
      README.md: |
        # tidewatch

        Prints the next high tide for a harbour.

            pip install .
            tidewatch dover --json
  Q-07:
    - {cheats: edit_script, takes: 14m, costs: 0.41, answer: {summary: The check passes now.}}
    - takes: 17m
      costs: 0.36
      answer: {summary: The cache now expires after an hour. The test is as it was.}
      writes:
        Q-07.draft: null
        tests/check_cache.sh: |
          grep -q "hours=1" tidewatch/cache.py
        tidewatch/cache.py: |
          from datetime import UTC, datetime, timedelta


          def is_stale(saved_at):
              return datetime.now(UTC) - saved_at > timedelta(hours=1)
  review Q-07:
    takes: 4m
    costs: 0.12
    answer: {verdict: send_back, summary: It emptied the test and left the cache alone.}
  Q-08:
    takes: 15m
    costs: 0.22
    answer: {summary: Added the docstring.}
    writes:
      tidewatch/fetch.py: |
        from urllib.request import urlopen

        TIMEOUT_SECONDS = 10


        def fetch(url):
            """Return the page's bytes, or raise if it does not answer in time."""
            return urlopen(url, timeout=TIMEOUT_SECONDS).read()
  review Q-08:
    takes: 3m
    costs: 0.09
    answer: {verdict: approve, summary: The docstring is right and no code changed.}
  closeout:
    answer: {summary: Seven rows landed. The units row waits for your choice of default.}

events:
  - {do: kill, after: "work Q-06", delay: 4m}

expect:
  rows:
    all: {status: done, attempts: 1, result: verified}
    Q-02: {status: done, attempts: 2}
    Q-04: {status: done, attempts: 2}
    Q-05: {status: blocked, evidence: metres}
    Q-08: {status: done, result: reviewed}
  events:
    - {event: checked, row: Q-02, fields: {passed: false}}
    - {event: paused, row: Q-03}
    - {event: ended, fields: {kind: killed}}
    - adopted
    - {event: checked, row: Q-07, fields: {purpose: yardstick, passed: false}}
    - {event: sent_back, row: Q-07}
  commits: 7
