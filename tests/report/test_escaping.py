"""Outside text stays text in Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.report import morning
from awayrun.report.wording import plain
from support.markdown import PARSER, inline

PIECES = [*"\\`*_~<>&[]()!#|:-+=. \n1a語", "``", "```", "://", "www.", "a@b.c", "&amp;", "<b>"]
MARKUP = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize(
    "words",
    [
        "Rename user_id to account_id in src/db_utils.py (see #12)",
        "Handle rows[0] when a < b && c > d | e, for $5",
        "Run `pytest -k 'a*'` in ~/work and C:\\Users\\me",
        "請求書の日付を和暦でも表示する",
    ],
)
def test_ordinary_text_reads_as_it_was_written(words):
    assert morning.text(words) == words


def test_an_address_is_shown_as_code_so_that_nothing_links_it():
    assert (
        morning.text("see https://a.org/x_y or me@a.org") == "see `https://a.org/x_y` or `me@a.org`"
    )


@given(MARKUP, MARKUP, MARKUP)
def test_any_text_stays_text(first, second, third):
    line = f"**x {morning.text(first)} x** {morning.text(second)} x {morning.code(third)}"
    children = inline(PARSER.parse(line))
    kinds = [token.type for token in children if token.type not in ("text", "code_inline")]
    assert kinds == ["strong_open", "strong_close"]

    def letters(text):
        return text.replace("`", "").replace(" ", "")

    shown = "".join(token.content for token in children)
    assert letters(shown) == letters(f"x{plain(first)}x{plain(second)}x{plain(third)}")


@given(MARKUP)
def test_a_quotation_holds_only_paragraphs(block):
    tokens = PARSER.parse(morning.quotation(f"x\n{block}"))
    kinds = {token.type.partition("_")[0] for token in (*tokens[1:-1], *inline(tokens))}
    assert tokens[-1].type == "blockquote_close"
    assert kinds <= {"paragraph", "inline", "text", "code"}
    assert "code_block" not in [token.type for token in tokens]


@given(MARKUP)
def test_output_cannot_leave_its_fence(block):
    tokens = PARSER.parse("\n".join(["- x", *morning.fenced(block, "  ")]))
    assert [token.type for token in tokens[5:]] == ["fence", "list_item_close", "bullet_list_close"]
