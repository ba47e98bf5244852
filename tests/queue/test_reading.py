from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.errors import OperatorError
from awayrun.queue.reading import MAX_BYTES, MAX_ROWS, ParsedQueue
from awayrun.queue.row import Row
from support.queues import HEADING, PLAIN, PREAMBLE, ROWS, markdown_rows, meaning, parse, problems

FIRST, SECOND = ROWS.splitlines(keepends=True)
EXAMPLE = HEADING + "| Q-09 | an example | | | | | | |\n"


def per_table_line(change):
    return PREAMBLE + "".join(change(line) + "\n" for line in (HEADING + ROWS).splitlines())


def only_row(item, rest="stream-worker | pending | | | 0 | |"):
    (row,) = parse(f"{HEADING}| Q-01 | {item} | {rest}\n").rows
    return row


def test_rows_and_header():
    queue = parse(PLAIN)
    item = "Fix the cart; check: `pytest -q` 12 passed"
    assert queue.rows == [
        Row("Q-01", item, "stream-worker", check="pytest -q", expect="12 passed", line=8),
        Row(
            "Q-02", "Compare carriers", "researcher", "done",
            attempts=1, evidence="six sources", line=9,
        ),
    ]  # fmt: skip
    assert queue.header == {"started": "2027-01-02 23:00", "gates": "on"}
    assert queue.get("q-02") == queue.rows[1]
    assert queue.get("Q-03") is None


FORMS = {
    "bom": "\ufeff" + HEADING + ROWS,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last newline": PLAIN.rstrip(),
    "indented": per_table_line(lambda line: "    " + line),
    "tabs": PLAIN.replace(" | ", "\t|\t"),
    "no outer pipes": per_table_line(lambda line: line[1:-1]),
    "extra pipe": per_table_line(lambda line: line + ("|" if "Q-" in line else "")),
    "no rule": PREAMBLE + HEADING.splitlines(keepends=True)[0] + ROWS,
    "aligned": PLAIN.replace("|---", "| :-: "),
    "letter case": PLAIN.replace("id | item", "ID | Item").replace("done", "DONE"),
    "spaced names": PLAIN.replace("claimed_by", "Claimed by").replace("m-worker", "m worker"),
    "emphasis": PLAIN.replace("| id", "| **id**").replace("Q-01", "`Q-01`"),
    "dashes for nothing": PLAIN.replace("|  |  | 0", "| - | — | -"),
    "empty rows": HEADING + "| | | |\n" + FIRST + "||\n" + SECOND,
    "blank line between": HEADING + FIRST + "\n" + SECOND,
    "note between": HEADING + FIRST + "\n## Later\n\nAfter lunch.\n" + SECOND,
    "heading repeated": HEADING + FIRST + "\n" + HEADING + SECOND,
    "earlier table": "| key | value |\n|---|---|\n| a | b |\n\n" + PLAIN,
    "later table": PLAIN + "\n| id | note |\n|---|---|\n| Q-01 | b |\n",
    "later table of versions": PLAIN + "\n| v1 | v2 |\n|---|---|\n| 1 | 2 |\n",
    "rules between rows": HEADING + FIRST + "|---|\n\n" + SECOND + "|---|\n",
    "fenced examples": f"```md\n{EXAMPLE}```\n{PLAIN}\n~~~~\n~~~\n{EXAMPLE}~~~~\n",
    "comments": f"<!-- a | b\n{EXAMPLE}-->\n{HEADING}<!-- | Q-07 | x | -->\n{ROWS}",
    "comment after a row": PLAIN.replace("0 |  |", "0 |  | <!-- a | b -->"),
    "prose with a pipe": f"Use a | b here.\n\n{PLAIN}\nOr c | d.\n",
    "notes as a checklist": PLAIN + "\n- [ ] buy milk\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_rows(text):
    assert meaning(parse(text)) == meaning(parse(PLAIN))


@pytest.mark.parametrize(
    ("item", "encoding"),
    [
        ("テストを直す。ポートの表示", "cp932"),  # ポ ends in the byte of a pipe.
        ("修正", "cp932"),
        ("Réparer le “café” — déjà vu", "cp1252"),
        ("Größe ändern", "cp1252"),
        ("it’s", "cp1252"),
        ("日本語 🙂", "utf-16"),
        ("Ã© is mojibake on purpose\u2028\x0c\x85.", "utf-8"),
    ],
)
def test_encodings(item, encoding):
    assert parse(PLAIN.replace("Compare carriers", item).encode(encoding)).rows[1].item == item


def test_what_is_not_text_is_refused():
    with pytest.raises(OperatorError, match=r"queue\.md:1: .*UTF-16 with no byte order mark"):
        parse(PLAIN.encode("utf-16-le"))
    with pytest.raises(OperatorError, match="save it as UTF-8"):
        parse(b"\x81\x20\x8d\x20\xff")


@pytest.mark.parametrize(
    ("typed", "check"),
    [
        ("x; check: `a | b`", "a | b"),
        ("x; check: `a || b | c`", "a || b | c"),
        (r"x; check: `a \| b`", "a | b"),
        (r"x; check: `grep 'a\|b' f | wc -l`", r"grep 'a\|b' f | wc -l"),
        ("x; check: `` echo `a` | b ``", "echo `a` | b"),
        ("x; **Check:** `a`", "a"),
        ("直す。check：`a`", "a"),
        ("x; check: run `a`", "a"),
        ("Fix the type check: `mypy` fails; check: `make`", "make"),
        ("x; check: the figure with its command", ""),
        ("x; check: the figure in `README.md`", ""),
        ("Run the spell-check: `aspell`", ""),
        ("Document `check: ` and `rm -r x`", ""),
    ],
)
@pytest.mark.parametrize("rest", ["stream-worker | pending | | | 0 | |", "stream-worker |"])
def test_checks_in_the_item(typed, check, rest):
    row = only_row(typed, rest)
    assert (row.check, row.agent) == (check, "stream-worker")


def test_bare_pipes_stay_in_their_cell():
    assert only_row("Parse a | b || c").item == "Parse a | b || c"
    assert only_row("x", "| done | | | 1 | a | b |").evidence == "a | b"
    assert parse("id | item\nQ-1 | a | b\n").rows[0].item == "a | b"


def test_a_row_that_says_id_and_item_is_no_heading():
    assert only_row("id", "| done | | | 1 | item |").evidence == "item"


def test_a_pipe_in_the_first_row_loses_no_later_row():
    text = "item | id | status\na | b | T1 | done\nA note.\nc | T2 | done\n"
    assert [row.id for row in parse(text).rows] == ["T1", "T2"]


def test_stray_backticks_hide_no_cell():
    row = only_row("Quote the ` sign", "| done | | | 1 | the ` is quoted |")
    assert (row.item, row.status, row.evidence) == ("Quote the ` sign", "done", "the ` is quoted")


def test_optional_columns():
    text = (
        "| item | id | check | expect | after | scope | default | model | owner |\n"
        "| a | Q-1 | make test | `ok` | | src/**, {a,b}/*.py `my docs/*` | keep | opus | me |\n"
        "| b | Q-2 | `pytest` 3 passed | | q-1, Q-3 |\n"
        "| c, default: UTC; check: `true` | Q-3 | - |\n"
    )
    scope = ("src/**", "{a,b}/*.py", "my docs/*")
    assert [row[8:14] for row in parse(text).rows] == [
        ("make test", "ok", (), scope, "keep", "opus"),
        ("pytest", "3 passed", ("Q-1", "Q-3"), (), "", ""),
        ("true", "", (), (), "UTC", ""),
    ]


@pytest.mark.parametrize(
    ("lease", "epoch"),
    [("1970-01-02 00:01", 86460), ("1970/1/2 0:01:05", 86465), ("soon", 0), ("07:00", 0), ("", 0)],
)
def test_a_lease_that_cannot_be_read_has_expired(lease, epoch):
    assert only_row("x", f"| claimed | iter-001 | {lease} | many | |")[5:7] == (epoch, 0)


@pytest.mark.parametrize(
    ("box", "status"),
    [
        ("[ ]", "pending"),
        ("[x]", "done"),
        ("- [  ]", "pending"),
        ("- [ x]", "done"),
        ("-[]", "pending"),
    ],
)
def test_a_box_may_be_typed_loosely(box, status):
    rows = parse(f"- [ ] First\n{box} Second\n\n[1] A footnote\n").rows
    assert [(row.item, row.status) for row in rows] == [("First", "pending"), ("Second", status)]


def test_a_listed_task_that_has_a_check_and_no_box_is_not_dropped_in_silence():
    tasks = "- [ ] First\n  - check: `make a`\n- Second; check: `make b`\n- A note\n"
    example = "\n```\n- An example; check: `make`\n```\n"
    [(line, cause)] = problems(tasks + example)
    assert (line, "no box" in cause) == (3, True)


@pytest.mark.parametrize("start", ["\x1b[32m- [ ]", "> - [ ]", "TODO [ ]"])
def test_a_task_behind_other_marks_is_not_dropped_in_silence(start):
    [(line, cause)] = problems(f"- [ ] First\n\n{start} Second; check: `make`\n")
    assert (line, "start of its line" in cause) == (3, True)


def test_each_outer_box_of_a_checklist_is_a_row():
    queue = parse(
        "gates: none\n\n- [ ] First; check: `a | b`\n  - keep it short\n\n## More\n"
        "* [X] Q-07: Second\n1. [ ] Third\n   - [ ] Nested\n- [ ]\n- [a](link)\n"
    )
    assert [(row.id, row.item, row.status, row.check, row.line) for row in queue.rows] == [
        ("Q-08", "First; check: `a | b` - keep it short", "pending", "a | b", 3),
        ("Q-07", "Second", "done", "", 7),
        ("Q-09", "Third", "pending", "", 8),
    ]
    assert queue.rows[2].details == "Section: More\n\n- [ ] Nested"
    assert queue.gates_none


@pytest.mark.parametrize(
    ("line", "none"),
    [
        ("gates: none # tonight", True),
        ("**Gates:** None", True),
        ("gates: on # none", False),
        ("<!-- gates: none -->", False),
        ("```\ngates: none\n```", False),
    ],
)
def test_gates_are_read_from_the_header_alone(line, none):
    assert parse(f"{line}\n\n{HEADING}{ROWS}").gates_none is none


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (PLAIN.replace("Q-02", "q-01"), 9, "duplicate id q-01, first used at line 8"),
        (PLAIN.replace("done", "finished"), 9, "unknown status 'finished'"),
        (PLAIN.replace("researcher", "intern"), 9, "unknown agent 'intern'"),
        (PLAIN.replace("Q-02", ""), 9, "no id"),
        (PLAIN.replace("Q-02", "../x"), 9, "not an id"),
        (PLAIN.replace("Compare carriers", ""), 9, "no item"),
        (PLAIN.replace("-q`", "-q"), 8, "no closing backtick"),
        (PLAIN.replace("on  #", "off #"), 4, "write none or on"),
        ("gates: none\n" + PLAIN, 5, "given twice"),
        (PLAIN.replace("evidence", "status"), 6, "same name"),
        (PLAIN + "Q-03 forgot the pipes\n", 10, "looks like a row"),
        (PLAIN + "\n## Some day\n" + EXAMPLE, 12, "a second table"),
        (HEADING + FIRST + "<!-- off\n" + SECOND, 4, "never closed"),
        (FIRST + HEADING + SECOND, 1, "no heading"),
        ("id | item | check\nQ-1 | a | b | c\n", 2, "unclear which belong together"),
        ("id | item | after\nQ-1 | a | Q-9\n", 2, "no row has that id"),
        ("id | item | after\nA | a | B\nB | b | A\n", 2, "cycle: A after B after A"),
        ("id | item | after\nA | a | a\n", 2, "cycle: A after A"),
        ("- [ ] a\n\n| b |\n", 3, "no heading"),
        ("- [ ] a\n\n｜ b ｜\n", 3, "looks like a row"),
        ("x\n\n| id | task |\n|--|--|\n| Q-1 | a |\n", 3, "columns named id and item"),
        ("# Tonight\n\n- one\n", 0, "found no queue"),
    ],
)
def test_a_problem_is_an_error_with_its_line(text, line, cause):
    with pytest.raises(OperatorError) as raised:
        parse(text)
    assert (raised.value.file, raised.value.line) == ("queue.md", line)
    assert cause in raised.value.cause


@pytest.mark.parametrize("text", ["", "\n \n", "\ufeff"])
def test_an_empty_file_is_not_an_empty_queue(text):
    with pytest.raises(OperatorError, match="the file is empty"):
        parse(text)


def test_every_problem_is_listed_beside_the_sound_rows():
    text = "id | item | status | after\nA | a | what\nB | b | | A\nB | c\nD | d | | Z\n"
    assert [line for line, _ in problems(text)] == [2, 4, 5]
    assert [row.id for row in ParsedQueue(text.encode(), "q", UTC).rows] == ["B", "D"]


def test_a_queue_past_its_limits_is_refused():
    chain = "".join(f"Q-{n} | x | Q-{n + 1}\n" for n in range(1, MAX_ROWS))
    full = f"id | item | after\n{chain}Q-{MAX_ROWS} | last\n"
    queue = parse(full)
    assert len(queue.rows) == MAX_ROWS
    with pytest.raises(OperatorError, match="at most 10,000 rows"):
        queue.add({"item": "more"})
    with pytest.raises(OperatorError, match=r"queue\.md:10002: .*at most 10,000 rows"):
        parse(full + "Q-0 | more\n")
    queue = parse(PLAIN.ljust(MAX_BYTES))
    queue.set("Q-01", evidence="more")
    with pytest.raises(OperatorError, match="at most 10 MB"):
        queue.to_bytes()
    with pytest.raises(OperatorError, match="at most 10 MB"):
        parse(PLAIN.ljust(MAX_BYTES + 1))


WORDS = st.lists(st.sampled_from(["a", " ", r"\|", "`b`", r"`c\|d`", "é", "*", "\\ ", "-"])).map(
    lambda words: "x" + " ".join(words)
)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4))
def test_cells_are_divided_as_markdown_divides_them(pairs):
    text = "| id | item | evidence |\n|-|-|-|\n" + "".join(
        f"| Q-{n} | {item} | {evidence} |\n" for n, (item, evidence) in enumerate(pairs)
    )
    assert [[r.id, r.item, r.evidence] for r in parse(text).rows] == markdown_rows(text)[1:]
