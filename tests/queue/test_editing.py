from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.errors import OperatorError
from awayrun.queue import reading
from awayrun.queue.table import new_queue
from support.queues import (
    HEADING,
    PLAIN,
    ROWS,
    assert_edits_hold,
    assert_reads_back,
    markdown_rows,
    meaning,
    parse,
)

AWKWARD = [
    "|",
    "\\",
    "`",
    "``",
    "\n",
    "\r",
    " ",
    "&#10;",
    "<!--",
    "-->",
    " #",
    "é",
    "ポ",
    "🙂",
    "-",
]
TEXT = st.lists(
    st.sampled_from(AWKWARD) | st.characters(codec="utf-8", exclude_characters="\0"), max_size=12
).map("".join)
QUEUES = [
    PLAIN,
    PLAIN.replace("cart", "カートの表示").encode("cp932"),
    PLAIN.replace("cart", "café").encode("cp1252"),
    PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "id | item\n--|--\nA | a | b\nB | a ` stray\\",
    "item | id | status\na; check: `x | y` | 1\nb | 2 | done",
    "- [ ] a | b; check: `c | d`\n- [x] the ` sign\nNotes\n",
    new_queue(),
    "item | id | note\na | 1 | b\nProse.\na | 2 | x1 | c",
    "Title\r- [ ] a\n\nb | c\n",
    "id | item\n-|-\u2003\n",
    "id | item | check\n1 | a \\| &#10; | b` ` `\n",
    "|id|item|note\\\n|A|a|b|\n",
    "a|b\n-|-\n|id|item|\n",
    "- [ ] a\nc | d\n\n| e |\n|---|\n- [ ] b\n\nf | g\n",
]


@given(st.sampled_from(QUEUES), TEXT)
def test_any_text_stays_one_cell_of_any_queue(source, text):
    assert_edits_hold(parse(source), text)


@given(TEXT)
def test_markdown_sees_the_same_table_after_edits(text):
    queue = parse(PLAIN)
    queue.set("Q-01", evidence=text)
    queue.add({"item": f"x{text}", "check": text, "model": "opus"})
    heading, *rows = markdown_rows(queue.to_bytes().decode())
    assert [(row[0], row[3], row[heading.index("model")]) for row in rows] == [
        ("Q-01", "pending", ""),
        ("Q-02", "done", ""),
        ("Q-03", "pending", "opus"),
    ]


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        ("", "utf-8"),
        ("\ufeff", "utf-8"),
        ("\ufeff", "utf-16-be"),
        ("\ufeff", "utf-16-le"),
        ("", "cp932"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_edit_changes_only_its_own_bytes(bom, encoding, newline):
    text = bom + PLAIN.replace("cart", "カート").replace("\n", newline) + "mixed\nend"
    queue = parse(text.encode(encoding))
    assert queue.to_bytes() == text.encode(encoding)
    queue.set("Q-01", status="done", evidence="完了")
    edited = text.replace("pending |  |  | 0 |  |", "done |  |  | 0 | 完了 |")
    assert queue.to_bytes() == edited.encode(encoding)


def test_shift_jis_characters_with_two_codes_keep_theirs():
    data = PLAIN.replace("cart", "?橋さんのカート").encode("cp932").replace(b"?", b"\xfb\xfc")
    queue = parse(data)
    queue.set("Q-01", attempts=1)
    assert queue.to_bytes() == data.replace(b"| 0 |", b"| 1 |")


def test_lined_up_columns_stay_lined_up():
    queue = parse(PLAIN.replace("| done |", "| done    |"))
    queue.set("Q-02", status="blocked")
    assert b"| blocked |" in queue.to_bytes()
    queue = parse(PLAIN.replace("| pending |", "| pending     |"))
    queue.set("Q-01", status="done")
    assert b"| done        |" in queue.to_bytes()


def test_missing_state_columns_are_added():
    queue = parse("| id | item |\n|---|---|\n| Q-1 | a |\n| Q-2 | b |")
    queue.set("Q-2", status="done")
    assert markdown_rows(queue.to_bytes().decode()) == [
        ["id", "item", "status", "claimed_by", "lease_until", "attempts", "evidence"],
        ["Q-1", "a", "pending", "", "", "0", ""],
        ["Q-2", "b", "done", "", "", "0", ""],
    ]


def test_a_checklist_becomes_a_table_and_keeps_its_notes():
    queue = parse("# Tonight\n- [ ] one\n- [x] two\n\nA note.\n")
    queue.set("Q-01", attempts=1)
    assert queue.to_bytes().decode() == (
        f"# Tonight\n\n{HEADING}| Q-01 | one |  | pending |  |  | 1 |  |\n"
        "| Q-02 | two |  | done |  |  | 0 |  |\n\nA note.\n"
    )


@pytest.mark.parametrize(
    ("moment", "written"),
    [
        ("2026-10-05T23:10:00-04:00", "| 2026-10-05 23:10 |"),
        ("2026-10-05T23:10:07.9-04:00", "| 2026-10-05 23:10:07 |"),
        ("2026-11-01T01:30:00-04:00", "| 2026-11-01 01:30-04:00 |"),
        ("2026-11-01T01:30:00-05:00", "| 2026-11-01 01:30-05:00 |"),
    ],
)
def test_leases_round_trip_in_the_repeated_hour(moment, written):
    zone, epoch = ZoneInfo("America/New_York"), datetime.fromisoformat(moment).timestamp()
    queue = parse(PLAIN, zone)
    queue.set("Q-01", lease_until=epoch)
    assert written in queue.to_bytes().decode()
    assert queue.get("Q-01").lease_until == int(epoch)
    assert_reads_back(queue, zone)
    queue.set("Q-01", lease_until=0)
    assert queue.to_bytes().decode() == PLAIN


@pytest.mark.parametrize(
    ("ids", "note", "new"),
    [
        ([], "", "Q-01"),
        (["Q-09", "Q-02"], "", "Q-10"),
        (["T007"], "", "T008"),
        (["1", "2"], "In 2027.", "3"),
        (["docs", "tests"], "", "Q-01"),
        (["Q-01"], "Q-04 was dropped.", "Q-05"),
    ],
)
def test_new_ids_follow_the_file(ids, note, new):
    rows = "".join(f"| {row_id} | x |\n" for row_id in ids)
    assert parse(f"{HEADING}{rows}\n{note}").add({"item": "y"}) == new


def test_an_id_from_history_is_not_reused():
    assert parse(PLAIN).add({"item": "y"}, history='{"row":"Q-03"}') == "Q-04"


def test_add_inserts_below_a_row():
    queue = parse(PLAIN.rstrip())
    queue.add({"item": "next wave", "after": "q-01"}, after="Q-01")
    queue.add({"item": "last"})
    queue.set("Q-02", attempts=2)
    assert [(row.id, row.after, row.attempts) for row in queue.rows] == [
        ("Q-01", (), 0),
        ("Q-03", ("Q-01",), 0),
        ("Q-02", (), 2),
        ("Q-04", (), 0),
    ]
    assert_reads_back(queue)


@pytest.mark.parametrize(
    "cells",
    [{"item": " "}, {"item": "x", "agent": "intern"}, {"item": "x", "after": "Q-03"}],
)
def test_an_unsound_row_is_not_added(cells):
    queue = parse(PLAIN)
    with pytest.raises(OperatorError):
        queue.add(cells)
    assert queue.to_bytes().decode() == PLAIN


def test_set_of_an_unknown_row_is_refused():
    with pytest.raises(OperatorError, match="no row has the id Q-09"):
        parse(PLAIN).set("Q-09", status="done")


def test_a_header_line_is_set_in_place_or_added():
    queue = parse(PLAIN)
    queue.set_header("gates", "none")
    queue.set_header("hard-stop", "07:00")
    expected = PLAIN.replace("on  # ask me\n", "none  # ask me\nhard-stop: 07:00\n")
    assert queue.to_bytes().decode() == expected
    assert queue.gates_none
    queue = parse(HEADING + ROWS)
    queue.set_header("gates", "on")
    assert queue.to_bytes().decode() == f"gates: on\n\n{HEADING}{ROWS}"


def test_a_new_queue_has_a_header_and_no_rows():
    queue = parse(new_queue("Shop |\ntonight", {"gates": "none"}))
    assert (meaning(queue), queue.header) == ([], {"gates": "none"})


def test_an_edit_parses_one_row_however_many_there_are(monkeypatch):
    queue = parse(HEADING + "".join(f"| Q-{n} | x |\n" for n in range(300)))
    lines = []
    split_row = reading.split_row
    monkeypatch.setattr(reading, "split_row", lambda *args: lines.append(args) or split_row(*args))
    queue.set("Q-150", status="done")
    queue.add({"item": "y"})
    assert len(lines) == 2


def test_a_row_is_added_directly_below_the_one_named():
    queue = parse(HEADING + "".join(f"| Q-0{n} | x |\n" for n in (1, 2, 3)))
    queue.add({"item": "new"}, after="Q-02")
    assert [row.id for row in queue.rows] == ["Q-01", "Q-02", "Q-04", "Q-03"]
    assert_reads_back(queue)


def test_a_checklist_becomes_one_table_where_it_began_apart_from_its_notes():
    queue = parse("Above\n- [ ] a\n> Between\n\n- [x] b\n")
    queue.set_header("gates", "none")
    queue.set("Q-01", attempts=1)
    table = (
        HEADING + "| Q-01 | a |  | pending |  |  | 1 |  |\n| Q-02 | b |  | done |  |  | 0 |  |\n"
    )
    assert queue.to_bytes().decode() == f"Above\ngates: none\n\n{table}\n> Between\n\n"


def test_a_stray_backtick_is_escaped_when_an_edit_would_pair_it():
    queue = parse(HEADING + "| Q-01 | the ` key |  | pending |  |  | 0 |  |\n")
    queue.set("Q-01", evidence="ran `make`")
    assert (queue.rows[0].item, queue.rows[0].evidence) == ("the ` key", "ran `make`")
    assert_reads_back(queue)


def test_an_empty_cell_at_the_end_of_a_row_keeps_its_place_without_outer_pipes():
    queue = parse("id | item | status | claimed_by | lease_until | attempts | evidence\nA | x\n")
    queue.set("A", status="done")
    assert queue.to_bytes().decode().splitlines()[1] == "A | x| done |  |  |  |  |"
