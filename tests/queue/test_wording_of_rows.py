"""A row's goal, and the cells that carry what it asks for into another row."""

import pytest

from awayrun.queue.row import Row, asked_cells, goal_of
from support.queues import PLAIN, parse


@pytest.mark.parametrize(
    ("item", "goal"),
    [
        ("Fix the cart", "Fix the cart"),
        ("Fix the cart; check: `pytest -q` 12 passed", "Fix the cart"),
        ("Fix the cart (check: `pytest -q`)", "Fix the cart"),
        ("Fix the cart — **Check:** `make`.", "Fix the cart"),
        ("Fix the cart check: `make`", "Fix the cart"),
        ("Fix it; check: `make`; default: keep the name", "Fix it; default: keep the name"),
        ("Fix the type check: `mypy` fails; check: `make`", "Fix the type check: `mypy` fails"),
        ("Fix the type check: `mypy` fails", "Fix the type check: `mypy` fails"),
        ("Add a health check: it must answer 200", "Add a health check: it must answer 200"),
        ("Explain `check: x` in the docs", "Explain `check: x` in the docs"),
        ("check: `make`", "check: `make`"),
    ],
)
def test_a_goal_is_the_item_without_its_check(item, goal):
    assert goal_of(item) == goal


@pytest.mark.parametrize("scope", [(), ("src/", "*.md"), ("my notes/**", "a,b", "{a,b}/*", "none")])
def test_a_row_made_from_anothers_cells_asks_for_the_same(scope):
    asked = {"item": "Fix it", "agent": "project", "check": "a | b", "expect": "-", "scope": scope}
    row = Row("Q-03", **asked, default="keep it", model="opus")
    queue = parse(PLAIN)
    assert queue.get(queue.add(asked_cells(row)))._replace(line=0) == row
