why: A night with one of everything that the report has to tell.
start: 2027-01-04 23:00
zone: Europe/Berlin
settings: {STOP_AT: "07:00", LANES: 2, SUITE: pytest test_smoke.py, WINDOW_CAP_USD: 0}
gates: none
account: {plan: {five_hour: 30, seven_day: 260}, used: {five_hour: 0.2, seven_day: 0.3}}
files:
  test_smoke.py: |
    import os
    def test_starts():
        assert os.system("true") == 0
    def test_stops():
        assert os.system("true") == 0
  src/dates.py: "def parse(text):\n    return datetime.strptime(text, FORMAT)\n"
  tests/test_export.py: "def test_csv():\n    assert export([])\n"
queue:
  - {item: Parse ISO week dates in src/dates.py, check: grep -q fromisoformat src/dates.py}
  - {item: Retry uploads that time out, agent: stream-worker}
  - {item: Move the CSV export to the new writer}
  - {item: Drop support for the v1 config format}
  - {item: Remove the v1 examples from the docs, after: [Q-04]}
  - {item: Compare three libraries for PDF export, agent: researcher}
  - {item: Make the search index rebuild incrementally}
  - {item: 請求書の日付を和暦でも表示する}
  - {item: Pin the base image by digest, check: "true"}
  - {item: Fix the flaky login test}
  - {item: Type the billing module strictly}
claude:
  Q-01:
    takes: 35m
    costs: 3.2
    writes: {src/dates.py: "def parse(text):\n    if \"W\" in text:\n        return datetime.fromisoformat(text)\n    return datetime.strptime(text, FORMAT)\n"}
    answer:
      summary: Week dates such as 2027-W01-1 now parse. Other forms are unchanged.
      findings: [{where: "src/dates.py:2", what: FORMAT ignores time zones}]
  Q-02: [{takes: 28m, costs: 2.5, work: partial}, {takes: 30m, costs: 2.1, answer: {summary: Uploads are retried three times., decisions: [{decision: Retries wait 2 s and double, undo: change RETRY_SECONDS in upload.py}]}}]
  Q-03: {takes: 45m, costs: 5, writes: {Q-03.txt: done, tests/test_export.py: null}}
  Q-04: {takes: 22m, costs: 1.8, answer: {status: question, question: Two customers still send v1 files. Convert them on load or refuse them?}}
  Q-06: {takes: 32m, costs: 3.4, answer: {summary: WeasyPrint fits best., sources: ["https://example.org/weasyprint"]}}
  Q-07: {takes: 80m, costs: 9}
  Q-08: [{ends: killed, takes: 25m, costs: 1.5}, {takes: 35m, costs: 2.8}]
  Q-09: {takes: 12m, answer: {status: no_change_needed, summary: It is pinned already.}}
  Q-10: {takes: 26m, costs: 1.6, work: partial, denied: [docker compose up], times: always}
  Q-11: {takes: 55m, costs: 4.5}
  closeout:
    answer:
      summary: Most of the queue landed. The login test needs a database that the sandbox cannot start.
      rows: [{item: Keep time zones in parse(), check: grep -q tzinfo src/dates.py, tier: 1}]
      proposals: [{title: Run the login tests on SQLite, body: They would then need no container.}]
events:
  - {do: kill, at: "04:34"}
