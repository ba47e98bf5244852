import pytest

from awayrun.engines.answers import read_answer
from awayrun.night.discovery import is_trusted, sort_suggestions

COMMANDS = ["pytest", "go test", ""]


@pytest.mark.parametrize(
    "check", ["pytest", "pytest -q tests/test_a.py::test_b", "go test ./...", "go test ./cart"]
)
def test_the_operators_command_with_plain_arguments_is_trusted(check):
    assert is_trusted(check, COMMANDS)


@pytest.mark.parametrize(
    "check",
    [
        *("pytest; id", "pytest && id", "pytest a|b", "pytest $(id)", "pytest `id`", "pytest >a"),
        *("pytest a\nid", "pytest *", "pytest ~", "pytest /etc", "pytest a/../../b", "pytestx"),
        *("pytest --basetemp=src", "pytest -p plugin", "go test -exec id", "X=1 pytest", "go", ""),
    ],
)
def test_anything_else_is_not(check):
    assert not is_trusted(check, COMMANDS)


def test_one_discovery_adds_five_new_rows_and_proposes_the_rest():
    rows = [
        {"item": f"Test part {n}", "check": "pytest", "tier": 1} for n in (0, 1, 1, *range(2, 7))
    ]
    found = sort_suggestions(read_answer({"rows": rows}), ["test  PART 0; check: `x`"], COMMANDS)
    assert [row["item"][-1] for row in found.rows] == list("12345")
    assert [title for title, _ in found.proposals] == ["Test part 6"]


def test_a_discovered_row_cannot_discover_again():
    rows = [{"item": "More", "check": "pytest", "tier": 1, "agent": "discover", "scope": ["a", 1]}]
    assert sort_suggestions(read_answer({"rows": rows}), [], COMMANDS).rows == [
        {"item": "More", "agent": "stream-worker", "check": "pytest", "scope": "a"}
    ]
