"""Arming the plan that the operator already has."""

import json

import pytest

from awayrun.queue.sources import plan_path, trailers, undoing_trailers
from support.queues import PLANS, open_rows, parse
from support.real_processes import posix_only
from support.repos import DATE, commit, git, write

NO_BOXES = "# Plan\n\nThe beds flood.\n\n## Tasks\n\n1. Dig\n2. Sow\n"
SCRIPTS = {f"tests/{name}.sh": "exit 0\n" for name in ("jars", "all", "waiting", "withdrawn")}


def arm(operator, name="plan.md"):
    """Return what arming printed, and the night's rows."""
    operator.queue = operator.repo / name
    shown = operator.arm()
    return shown, parse((operator.run_dir() / "queue.md").read_bytes()).rows


def left(operator):
    listed = json.loads(operator.away("queue", "plan.md", "--json"))
    return [row["item"] for row in listed if row["status"] == "pending"]


def land(operator, lines, edits=None):
    return commit(operator.repo, edits or {}, "\n".join(["Work", "", *lines]))


@posix_only
@pytest.mark.parametrize("path", PLANS, ids=lambda path: path.name)
def test_each_shape_arms_unchanged(operator, path):
    name, data = f"docs/{path.name}", path.read_bytes()
    commit(operator.repo, SCRIPTS | {name: data})
    _, rows = arm(operator, name)
    asked = [(row.item, row.details, row.check, row.after) for row in rows if row.status != "done"]
    assert asked == [(row.item, row.details, row.check, row.after) for row in open_rows(data)]
    assert {plan_path(row) for row in rows} == {"" if "awayrun" in name else name}
    assert git(operator.repo, "status", "--porcelain") == ""


def test_arming_says_how_each_row_is_judged_and_that_something_is_left_out(operator):
    commit(operator.repo, {"plan.md": "- [ ] Dig; check: `true`\n- [ ] Sow\n- [ ]* Mow\n"})
    shown, _ = arm(operator)
    for words in ("check: true", "a test that the agent names", "1 part(s) of the plan are left"):
        assert words in shown


@pytest.mark.parametrize("committed", [{}, {"plan.md": "- [ ] Dig\n"}], ids=["untracked", "edited"])
def test_rows_carry_the_overview_of_a_plan_that_no_lane_has(operator, committed):
    commit(operator.repo, committed)
    write(operator.repo, {"plan.md": NO_BOXES})
    shown, rows = arm(operator)
    assert all("The beds flood." in row.details for row in rows)
    assert ("commit your edits" in shown) == bool(committed)
    assert (operator.repo / "plan.md").read_text() == NO_BOXES


def test_a_plan_named_as_the_default_queue_is_not_taken_away(operator):
    write(operator.repo, {"queue.md": "- [ ] Sow\n## Later\n- [ ] Mow\n"})
    operator.away("arm", "--no-register", "--stop-at", "2h")
    assert (operator.repo / "queue.md").exists()


def test_a_check_that_spells_out_the_checkout_tests_the_lane(operator):
    top = operator.repo.as_posix()
    commit(operator.repo, {"plan.md": f"- [ ] Sow\n  - Verify: `cd {top} && test -f {top}/a`\n"})
    assert arm(operator)[1][0].check == "test -f ./a"


def test_a_task_without_a_box_is_offered_until_it_lands_and_again_once_it_is_undone(operator):
    commit(operator.repo, {"plan.md": NO_BOXES})
    dig = arm(operator)[1][0]
    land(operator, trailers(dig))
    assert left(operator) == ["Sow"]
    land(operator, undoing_trailers(dig))
    assert left(operator) == ["Dig", "Sow"]
    landed = land(operator, trailers(dig), {"bed.txt": "dug"})
    operator.arm()
    second = operator.rows(f"{DATE}-2")
    assert [(row["status"], row.get("after", [])) for row in second.values()] == [
        ("done", []),
        ("pending", []),
    ]
    git(operator.repo, "revert", "--no-edit", landed)
    assert left(operator) == ["Dig", "Sow"]


def test_clearing_a_ticked_box_asks_for_the_task_again(operator):
    commit(operator.repo, {"plan.md": "- [ ] Dig\n"})
    land(operator, trailers(arm(operator)[1][0]), {"plan.md": "- [x] Dig\n"})
    write(operator.repo, {"plan.md": "- [ ] Dig\n"})
    assert left(operator) == ["Dig"]


def test_an_untracked_plan_offers_only_what_has_not_landed(operator):
    write(operator.repo, {"plan.md": "- [ ] Dig\n- [ ] Sow\n- [ ] Water; check: `true`\n"})
    dig, _, water = arm(operator)[1]
    land(operator, trailers(dig) + trailers(water))
    assert left(operator) == ["Sow", "Water; check: `true`"]


def test_carry_over_keeps_tasks_of_one_title_apart_and_queues_none_twice(operator):
    commit(operator.repo, {"plan.md": "## Beds\n- [ ] Add tests\n## Pump\n- [ ] Add tests\n"})
    _, rows = arm(operator)
    for number, queue in ((2, []), (3, ["--queue", "plan.md"])):
        operator.away("disarm")
        operator.away(
            "arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE, *queue
        )
        carried = operator.rows(f"{DATE}-{number}").values()
        assert [(r["source"], r["details"]) for r in carried] == [
            (r.source, r.details) for r in rows
        ]
