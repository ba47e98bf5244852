"""One cell's text, and where a line's cells divide."""

import pytest

from awayrun.queue.cells import Cells, read_cell, split_line, split_row, write_cell
from awayrun.text.markdown import as_code, classify, code_of
from support.queues import HEADING, PLAIN, ROWS, parse, problems

COLUMNS = ("id", "item", "agent", "status", "evidence")


@pytest.mark.parametrize(
    ("text", "fits", "source"),
    [
        ("a|b", True, r"a\|b"),
        ("<b> <A 1 < 2", True, "&#60;b> &#60;A 1 < 2"),
        ("a & b &#35;", True, "a & b &#38;#35;"),
        ("stray ` é", True, "stray &#96; é"),
        ("a\nb", True, "a&#10;b"),
        ("`<b>` `é` `&#35;|`", True, r"`<b>` `é` `&#35;\|`"),
        ("é", False, "&#233;"),
        ("`<b>` `é`", False, "`<b>` &#96;&#233;&#96;"),
        ("`a\nb`", True, "&#96;a&#10;b&#96;"),
    ],
)
def test_text_is_escaped_where_markdown_or_the_encoding_needs_it(text, fits, source):
    assert write_cell(text, lambda _: fits) == source
    assert read_cell(source) == text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("&#x41;&#1;&#x10FFFF;", "A\x01\U0010ffff"),
        ("&#0;&#xD800;&#x110000;", "\ufffd" * 3),
        (r"`a` &#65; `grep 'a\|b' | wc` \|", r"`a` A `grep 'a\|b' | wc` |"),
    ],
)
def test_references_are_read_outside_code_and_impossible_ones_replaced(source, text):
    assert read_cell(source) == text


@pytest.mark.parametrize(
    ("code", "span"),
    [
        ("X aX", "`X aX`"),
        ("`a", "`` `a ``"),
        ("a``", "``` a`` ```"),
        (" a", "`  a `"),
        ("a ", "` a  `"),
    ],
)
def test_code_reads_back_from_its_span(code, span):
    assert (as_code(code), code_of(span)) == (span, code)


def test_fences_and_comments_hide_their_lines():
    lines = ["<!-- a -->", "<!--", "b", "-->", "````", "```", "```` x", "````", "c"]
    assert [kind for kind, _ in classify(lines)] == [
        *("comment", "opening", "comment", "closing"),
        *("opening", "code", "code", "closing", "text"),
    ]


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("a|b", Cells("", ["a", "b"], "")),
        (" |a| ", Cells(" |", ["a"], "| ")),
        ("|a", Cells("|", ["a"], "")),
        ("|", Cells("|", [""], "")),
        ("|<!--a-->|b| <!--c|d--> ", Cells("|", ["<!--a-->", "b"], "| <!--c|d--> ")),
        ("|a <!--c-->", Cells("|", ["a <!--c-->"], "")),
        ("|a|<!--b", Cells("|", ["a", "<!--b"], "")),
    ],
)
def test_outer_pipes_and_a_closing_comment_belong_to_no_cell(line, cells):
    assert split_line(line) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["Q-1", "`a|b` and `c|d`", "", "pending", ""],
        ["Q-1", "x", "", "pending", "`a|b`"],
        ["Q-1", "x", "", "pending", "``a|b``"],
        ["Q-1", "see `a|b`", "", "pending"],
        ["Q-1", "check: `a|`"],
        ["Q-1", "`a|`"],
        ["Q-1", "see `a|`"],
        ["Q-1", "it`s", "", "pending", "it`s"],
        ["Q-1", "it`s", "researcher", "", "it`s"],
        ["Q-1", "it`s", "", "", "it`s `a"],
    ],
)
def test_a_pipe_in_code_divides_nothing_but_stray_backticks_hide_no_pipe(cells):
    assert split_row(f"|{'|'.join(cells)}|", COLUMNS).sources == cells


def test_a_row_that_reads_two_ways_is_refused():
    with pytest.raises(ValueError, match="unclear whether the pipes"):
        split_row("|Q-1|see `a|`|||", COLUMNS)


@pytest.mark.parametrize("names", [("Claimed By", "Lease Until"), ("claimed-by", "lease-until")])
def test_two_word_columns_are_known_however_they_are_joined(names):
    heading = HEADING.replace("claimed_by", names[0]).replace("lease_until", names[1])
    (row,) = parse(f"{heading}| Q-01 | a | | claimed | me | 2027-01-15T08:00:00Z | 1 | |\n").rows
    assert (row.claimed_by, row.lease_until) == ("me", 1_800_000_000)


@pytest.mark.parametrize("note", ["# a | b", "## a | b", "> a | b", "\nthis | that"])
def test_a_note_with_a_pipe_below_the_table_is_no_row(note):
    assert [row.id for row in parse(f"{PLAIN}{note}\n").rows] == ["Q-01", "Q-02"]


def test_a_heading_typed_without_pipes_around_it_still_takes_rows():
    queue = parse("id | item\n--- | ---\nQ-01 | a\n")
    queue.set("Q-01", status="done", evidence="abc")
    queue.add({"item": "b"})
    again = parse(queue.to_bytes())
    assert [(row.item, row.status, row.evidence) for row in again.rows] == [
        ("a", "done", "abc"),
        ("b", "pending", ""),
    ]


def test_a_new_row_is_indented_as_the_table_is():
    queue = parse("".join(f"  {line}\n" for line in (HEADING + ROWS).splitlines()))
    queue.add({"item": "b"})
    assert queue.to_bytes().splitlines()[-1].startswith(b"  | Q-03 | b |")


def test_a_stray_backtick_does_not_pair_with_the_evidence():
    queue = parse(f"{HEADING}| Q-01 | it`s | | | | | | |\n")
    queue.set("Q-01", evidence="`a|b` é")
    (row,) = parse(queue.to_bytes()).rows
    assert (row.item, row.evidence) == ("it`s", "`a|b` é")


@pytest.mark.parametrize("value", ["a|b `c`", "é #1", "<!-- a"])
def test_a_header_value_stays_text(value):
    queue = parse(PLAIN)
    queue.set_header("armed-by", value)
    assert (parse(queue.to_bytes()).header["armed-by"], problems(queue.to_bytes())) == (value, [])
