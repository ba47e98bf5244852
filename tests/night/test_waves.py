import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.orchestrated import waves
from awayrun.queue.row import Row

WAVE = waves.Wave("0042", 2, 1)


def project(item):
    return Row("Q-01", item, "project", check="make test", scope=("a", "b"))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=7, max_size=7))
def test_a_wave_always_ends_whatever_its_status_file_says(claims):
    row, rows = project("0042 wave 2"), 1
    for started_at, reached in claims:
        cells = waves.follow_on(row, started_at, reached)
        if not cells:
            break
        assert waves.wave_of(project(cells["item"])).step == reached > waves.wave_of(row).step
        row, rows = project(cells["item"]), rows + 1
    assert rows <= 7


def test_a_follow_on_row_keeps_the_check_and_the_rest_of_the_item():
    assert waves.follow_on(project("Do 0042 wave 2 from step 2; soon"), 2, 4) == {
        "item": "Do 0042 wave 2 from step 4; soon",
        "agent": "project",
        "scope": "a, b",
        "check": "make test",
    }


@pytest.mark.parametrize(("started_at", "reached"), [(4, 4), (5, 4), (1, 8), (1, 0)])
def test_no_row_follows_without_a_completed_step_or_past_the_boundary(started_at, reached):
    assert waves.follow_on(project("0042 wave 2"), started_at, reached) is None


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("next: wave 2 step 4", 4),
        ("- **Next:** step 6 (confirm)", 6),
        ("next: 3", 3),
        ("next: wave 3, step 1", waves.BOUNDARY),
        ("next: close", waves.BOUNDARY),
        ("next: wave 1 step 7", 0),
        ("next: ask the operator", 0),
        ("\n## Log\nnext: step 5", 0),
    ],
)
def test_the_resume_section_says_where_the_wave_stands(line, step):
    assert waves.next_step(f"# 0042\nnext: step 7\n## Resume\n{line}\n", WAVE) == step


def test_steps_go_in_three_groups():
    assert [waves.group_from(step) for step in range(1, 9)] == [
        *((1, 1), (2, 3), (3, 3)),
        *((4, 7), (5, 7), (6, 7), (7, 7), (7, 7)),
    ]
