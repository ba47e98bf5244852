"""A row's commit message."""

import pytest

from awayrun.engines.answers import Answer
from awayrun.night.messages import commit_message, own_subjects
from support.records import launch, record, row

CONVENTIONAL = ["fix(cart): round up", "docs: add a page", "Merge things"]


def message(subjects=(), cells=None, **answer):
    return commit_message(record(row(**cells or {}), launch(answer=Answer(**answer))), subjects)


@pytest.mark.parametrize(
    ("subjects", "cells", "subject"),
    [
        (["Round up"], {"item": "Add TAX (check: `make check:all`)"}, "Add TAX"),
        ([], {"item": "Add tax."}, "Add tax"),
        (CONVENTIONAL, {"item": "Add tax."}, "feat: add tax"),
        (CONVENTIONAL, {"item": "Fix the cart"}, "fix: fix the cart"),
        (CONVENTIONAL, {"item": "perf: cache it"}, "perf: cache it"),
        (
            CONVENTIONAL,
            {"item": "Compare couriers", "agent": "researcher"},
            "docs: compare couriers",
        ),
    ],
)
def test_without_a_proposal_the_task_is_worded_in_the_style_of_the_log(subjects, cells, subject):
    assert message(subjects, cells).partition("\n")[0] == subject


def test_the_agents_message_is_used_with_our_trailers_and_none_of_its_own():
    proposed = "cart: round up\n\nAway-Row: Q-09\nIt was short."
    assert message(cells={"check": "make test"}, commit_message=proposed, summary="Did it.") == (
        "cart: round up\n\nIt was short.\n\nAway-Row: Q-01\nAway-Check: make test"
    )


def test_no_line_is_too_long_for_commitlint():
    text = message(cells={"item": "x" * 200, "check": "y" * 200}, summary="word " * 80)
    assert max(map(len, text.splitlines())) == 72


def test_a_nights_bookkeeping_is_no_example_of_style():
    assert own_subjects(["chore(away): arm", "Round up"]) == ["Round up"]
