"""What `away arm` builds, and from which queue."""

import re

import pytest

from awayrun.arming.building import fact_lines
from awayrun.guard.machine import Machine
from support.repos import DATE, commit, files_in, git


def test_arming_cuts_the_night_from_the_base_branch(operator):
    git(operator.repo, "switch", "-qc", "feature")
    commit(operator.repo, {"unfinished.txt": "x"})
    operator.write_queue("write a.txt")
    shown = operator.arm("--budget-usd", "7", "--lanes", "2", "--base", "main")
    assert operator.files_on(f"away/{DATE}") == [
        "README.md",
        *(f"my-projects/away/{DATE}/{name}.md" for name in ("decisions", "log", "queue")),
    ]
    assert git(operator.worktree(), "status", "--porcelain") == ""
    env = (operator.scratch() / "away.env").read_text()
    assert {"BUDGET_USD=7", "LANES=2", f"CLAUDE='{operator.claude.as_posix()}'"} <= set(
        env.splitlines()
    )
    for fact in ("test -f a.txt", "Permissions", "subscription", "$7", "Wake lock", "Notifier"):
        assert fact in shown
    assert operator.launches() == []


def test_a_dry_run_changes_nothing(operator):
    operator.write_queue("write a.txt")
    before = files_in(operator.repo.parent), files_in(operator.home), git(operator.repo, "show-ref")
    assert "Q-01" in operator.arm("--dry-run")
    after = files_in(operator.repo.parent), files_in(operator.home), git(operator.repo, "show-ref")
    assert after == before


def test_a_second_run_on_one_day_does_not_inherit_gates_none(operator):
    operator.write_queue("write a.txt")
    operator.arm("--no-gates")
    assert re.search("gates: +none", (operator.run_dir() / "queue.md").read_text())
    operator.queue.write_bytes((operator.run_dir() / "queue.md").read_bytes())
    operator.arm()
    assert re.search("gates: +on", (operator.run_dir(f"{DATE}-2") / "queue.md").read_text())


def test_the_default_queue_moves_into_the_night_so_that_no_row_is_paid_twice(operator):
    operator.away("add", "write a.txt", "--check", "test -f a.txt")
    operator.away("run", "--stop-at", "2h", "--date", DATE)
    assert "a.txt" in operator.files_on(f"away/{DATE}")
    assert not (operator.repo / "queue.md").exists()


def test_carry_over_queues_what_is_left_with_its_kept_work(operator):
    operator.work(
        "write a.txt", ("write b.txt", "test -f c.txt", ""), ("write d.txt", "true", "Q-02")
    )
    operator.away("merge")
    operator.away("arm", "--no-register", "--carry-over", "--stop-at", "2h", "--date", DATE)
    failed, waiting = operator.rows(f"{DATE}-2").values()
    assert (failed["item"], failed["status"], failed["attempts"]) == ("write b.txt", "pending", 0)
    assert f"work kept in refs/away/{DATE}/Q-02" in failed["evidence"]
    assert waiting["after"] == [failed["id"]]


def test_carry_over_refuses_to_leave_unmerged_rows_behind(operator):
    operator.work("write a.txt", ("write b.txt", "false", "Q-01"))
    assert "away merge" in operator.away("run", "--carry-over", "--stop-at", "2h", status=1)


def test_rows_added_in_any_folder_of_the_repository_make_one_queue(operator):
    checkout, folder = operator.repo, operator.repo / "src"
    folder.mkdir()
    for operator.repo, name in ((folder, "a.txt"), (checkout, "b.txt"), (checkout.parent, "c.txt")):
        operator.away("add", f"write {name}", "--check", "true", "--repo", checkout)
    operator.repo = folder
    shown = operator.away("arm", "--no-register", "--stop-at", "2h", "--date", DATE)
    operator.repo = checkout
    assert len(operator.rows()) == 3
    assert "uncommitted" not in shown
    assert git(checkout, "status", "--porcelain") == ""


def test_arming_twice_names_the_night_that_has_the_queue(operator):
    again = ("arm", "--no-register", "--stop-at", "2h")
    operator.away("add", "write a.txt", "--check", "true")
    operator.away(*again, "--date", DATE)
    assert f"night {DATE} is still armed" in operator.away(*again, status=1)
    operator.away("disarm")
    assert "--carry-over" in operator.away(*again, status=1)
    command = re.search("away (arm .*)", operator.away("status"))[1]
    assert "write a.txt" in operator.away(*command.split(), "--dry-run", "--no-register")


def test_carry_over_keeps_ids_or_says_what_they_were(operator):
    operator.work("write a.txt", ("write b.txt", "false", ""), "ask c.txt")
    operator.away("merge")
    plan = ("run", "--carry-over", "--stop-at", "2h", "--dry-run")
    shown = operator.away(*plan)
    assert "Q-02  write b.txt" in shown and "Q-03  ask c.txt" in shown
    assert "still parked" in shown
    for name in ("n.txt", "m.txt"):
        operator.away("add", f"write {name}", "--check", "true")
    assert "Q-04  (was Q-03) ask c.txt" in operator.away(*plan)


def test_the_plan_names_what_the_queue_holds_in_vain(operator):
    operator.queue.write_text("gate: none\ngates: on\n\nid | item | check | depends\nA | a | true")
    notes = re.findall("Note .*not used: (.*)", operator.arm("--dry-run"))
    assert notes == ["depends", "gate"]


@pytest.mark.parametrize(("seconds", "outlasts"), [(600, False), (36_000, True)])
def test_the_plan_tells_of_an_open_breaker(operator, seconds, outlasts):
    Machine().circuit.update(lambda breaker: breaker.open_by_hand(seconds, "holiday"))
    operator.write_queue("write a.txt")
    (note,) = re.findall("Note +the breaker is open.*", operator.arm("--dry-run"))
    assert ("too late" in note) == outlasts


def test_a_long_path_stays_on_the_line_of_its_label(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    lines = list(fact_lines({"Log": f"/{'x' * 50} and more"}, ()))
    assert lines == [f"Log          /{'x' * 50}", "             and more"]
