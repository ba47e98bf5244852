"""Queues for tests, and the rules that hold for every edit of any queue."""

from datetime import UTC
from pathlib import Path

from awayrun.queue.reading import ParsedQueue
from awayrun.queue.sources import mark_done, plan_source
from awayrun.queue.table import Queue
from support.markdown import PARSER

HEADING = (
    "| id | item | agent | status | claimed_by | lease_until | attempts | evidence |\n"
    "|---|---|---|---|---|---|---|---|\n"
)
ROWS = (
    "| Q-01 | Fix the cart; check: `pytest -q` 12 passed | stream-worker | pending |  |  | 0 |  |\n"
    "| Q-02 | Compare carriers | researcher | done |  |  | 1 | six sources |\n"
)
PREAMBLE = "# Away queue\n\nstarted:   2027-01-02 23:00\ngates:     on  # ask me\n\n"
PLAIN = PREAMBLE + HEADING + ROWS


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def parse(text, zone=UTC):
    return Queue.parse(as_bytes(text), "queue.md", zone)


def problems(text):
    return [(p.line, p.cause) for p in ParsedQueue(as_bytes(text), "queue.md", UTC).problems]


def meaning(queue):
    return [row._replace(line=0) for row in queue.rows]


def markdown_rows(text):
    """The source of each cell, as an independent Markdown parser divides them."""
    rows = []
    tokens = PARSER.parse(text)
    for index, token in enumerate(tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            rows[-1].append(tokens[index + 1].content)
    return rows


def assert_reads_back(queue, zone=UTC):
    again = parse(queue.to_bytes(), zone)
    assert again.rows == queue.rows
    assert again.header == queue.header


def assert_edits_hold(queue, text):
    """Edit the first and last rows with `text` and add one; nothing else may change."""
    expected = meaning(queue)
    for place in {0, len(expected) - 1} if expected else ():
        changes = {"status": "claimed", "claimed_by": "iter-007", "attempts": 2}
        queue.set(expected[place].id, evidence=text, **changes)
        expected[place] = expected[place]._replace(evidence=text.strip(), **changes)
        assert meaning(queue) == expected
        assert_reads_back(queue)
    row_id = queue.add({"item": "new", "check": text}, after=expected[0].id if expected else "")
    assert queue.get(row_id).check == (text if text.strip() else "")
    assert [row for row in meaning(queue) if row.id != row_id] == expected
    assert_reads_back(queue)
    rows = meaning(queue)
    queue.set_header("armed-by", text)
    assert queue.header["armed-by"] == text.strip()
    assert meaning(queue) == rows


PLAN_FOLDER = Path(__file__).parents[2] / "fixtures/plans"
PLANS = sorted(path for path in PLAN_FOLDER.glob("*-?.*") if "expect" not in path.name)


def read(text):
    """The reading of a plan whose rows know their source, as they do in a night."""

    def name_sources(plan):
        for task, key in plan.task_keys().items():
            task.cells["source"] = plan_source("plan.md", key)

    return ParsedQueue(as_bytes(text), "plan.md", UTC, name_sources)


def open_rows(text):
    reading = read(text)
    assert reading.problems == []
    return [row for row in reading.rows if row.status != "done"]


def assert_plan_holds(data):
    """A sound plan becomes a table of the same rows, and a tick finishes its own task alone."""
    reading = read(data)
    queue = Queue(reading, "plan.md", UTC)
    rows = meaning(queue)
    queue.make_table("Tonight")
    assert meaning(parse(queue.to_bytes())) == rows
    left = {row.source for row in rows if row.status != "done"}
    for row in rows[:5]:
        if row.source in left and (ticked := mark_done(row, data)):
            assert {r.source for r in read(ticked).rows if r.status != "done"} == left - {
                row.source
            }
    return queue
