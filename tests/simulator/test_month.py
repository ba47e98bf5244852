"""A few days of nightly runs, and a planted bug for each invariant that spans nights."""

import pytest

from awayrun.account import spending
from awayrun.guard import jobs
from awayrun.guard.gatekeeper import Decision, Gatekeeper
from awayrun.night.limits import LaunchGate
from awayrun.nightly import decision
from awayrun.nightly.schedule import Schedule
from awaysim.cli.main import main
from awaysim.month import account_invariants, ledger, project
from awaysim.scenario.model import Job, QueueRow, Step, Trouble
from support.together import HOUR, Together

DAY = 24 * HOUR


def test_the_command_plays_some_rough_days(capsys):
    assert main(["month", "--seed", "2", "--days", "3"]) == 0
    said = capsys.readouterr().out
    nights = [int(line.split()[1]) for line in said.splitlines()[1:4]]
    assert all(nights) and "15 jobs" in said and "kills" in said and "0 violations" in said


def test_the_command_names_a_violation(capsys, monkeypatch):
    monkeypatch.setattr(account_invariants, "MAX_STATE_BYTES", 10)
    assert main(["month", "--days", "1"]) == 1
    assert "FAIL seed 0 violates “the state files stay bounded”" in capsys.readouterr().out


@pytest.mark.parametrize("words", ["--days 0", "--days 367", "--seed -1"])
def test_the_command_refuses_bad_numbers(capsys, words):
    assert main(["month", *words.split()]) != 0
    assert words.split()[0] in capsys.readouterr().err


def four_nights():
    """The first night cannot finish, and stays unmerged until the second has run."""
    machine = Together()
    schedule = Schedule(23 * 60 + 15, 60, reserve_minutes=0)
    repository = project.Project(machine, "api", schedule, {"LANES": "1"})

    def add(*names):
        for name in names:
            step = Step(takes=20 * 60, work="done", writes={"shared.txt": f"{name}\n"}, times=9)
            repository.add(QueueRow(id=name), (step,))

    add("Q-1", "Q-2", "Q-3")
    machine.after(1.5 * DAY, repository.merge)
    machine.after(2.5 * DAY, lambda: add("Q-4"))
    return machine.run(machine.start + 3.5 * DAY), repository


def test_rows_go_on_from_night_to_night_and_merged_nights_go():
    violations, repository = four_nights()
    assert not violations
    assert [*repository.ledger.nights] == ["2027-01-04", "2027-01-05", "2027-01-07"]
    assert [*repository.nights] == ["2027-01-07"]
    assert repository.base["shared.txt"] == "Q-3\n" and len(repository.ledger.landed) == 4


def deciding(change):
    def plant(patch):
        patch.setattr(project, "decide", lambda *given: change(decision.decide(*given), given[-1]))

    return plant


def carry_done_rows(made, facts):
    every = {night.name: [row.id for row in night.rows] for night in facts.nights}
    return made._replace(carry=every, builds_on=())


NIGHTLY_BUGS = {
    ledger.NONE_LOST: deciding(
        lambda made, facts: made._replace(carry={}, clean=[*made.carry], builds_on=())
    ),
    ledger.NONE_TWICE: deciding(carry_done_rows),
    ledger.NO_EMPTY_NIGHT: deciding(
        lambda made, _: made._replace(action="arm") if made.action == "idle" else made
    ),
    ledger.ONE_NIGHT: lambda patch: (
        patch.setattr(decision, "FINAL", ()),
        deciding(lambda made, _: made._replace(action="arm"))(patch),
    ),
    ledger.NO_CONFLICT: deciding(lambda made, _: made._replace(builds_on=())),
    ledger.CLEANED: deciding(lambda made, _: made._replace(clean=())),
}


def names(violations):
    return [each.invariant for each in violations]


@pytest.mark.parametrize("invariant", NIGHTLY_BUGS)
def test_a_wrong_decision_is_caught(invariant, monkeypatch):
    NIGHTLY_BUGS[invariant](monkeypatch)
    assert invariant in names(four_nights()[0])


def test_a_slot_that_is_passed_over_is_caught(monkeypatch):
    deciding(lambda made, _: made._replace(action="skip"))(monkeypatch)
    assert names(four_nights()[0]) == [ledger.ONE_NIGHT]


@pytest.mark.parametrize("cap", [40, "auto"])
def test_nights_that_ignore_each_others_spending_are_caught(cap, monkeypatch):
    monkeypatch.setattr(spending.SpendingRecord, "others", lambda *_: spending.OtherNights())
    machine = Together()
    for name in "ab":
        machine.night(name, rows=4, usd=8, WINDOW_CAP_USD=cap)
    assert names(machine.run()) == ["caps hold for all nights together"]


@pytest.mark.parametrize("has_bug", [False, True])
def test_a_night_must_heed_the_week_that_an_earlier_one_saw(has_bug, monkeypatch):
    if has_bug:
        monkeypatch.setattr(LaunchGate, "_reserve", lambda _: None)
    machine = Together(used={"seven_day": 0.899})
    machine.night("a", rows=1, usd=120, BUDGET_USD=200, WINDOW_CAP_USD=0)
    machine.after(HOUR, lambda: machine.night("b", rows=1, WINDOW_CAP_USD=0))
    violated = names(machine.run(machine.start + 2 * HOUR))
    assert ("the weekly reserve holds for all nights together" in violated) == has_bug
    assert has_bug or not violated


def jobs_through_a_limit():
    troubles = (Trouble(kind="limit", at=float(HOUR), lasts=HOUR),)
    machine = Together(jobs=(Job(label="digest", every=600),), troubles=troubles)
    return names(machine.run(machine.start + 8 * HOUR))


def test_jobs_go_through_a_limit_with_no_violation():
    assert jobs_through_a_limit() == []


def test_a_guard_that_ignores_the_breaker_is_caught(monkeypatch):
    monkeypatch.setattr(Gatekeeper, "ask", lambda _: Decision("go"))
    assert jobs_through_a_limit() == ["no job runs through an open breaker"]


def test_a_guard_that_never_tries_again_is_caught(monkeypatch):
    ask, stopped = Gatekeeper.ask, []

    def ask_until_a_skip(gatekeeper):
        if not stopped and (answer := ask(gatekeeper)).action != "skip":
            return answer
        stopped.append(True)
        return Decision("skip")

    monkeypatch.setattr(Gatekeeper, "ask", ask_until_a_skip)
    assert jobs_through_a_limit() == ["no job stays stopped"]


@pytest.mark.parametrize(("most", "is_caught"), [(1000, False), (1 << 30, True)])
def test_a_log_that_is_never_cut_is_caught(most, is_caught, monkeypatch):
    monkeypatch.setattr(account_invariants, "MAX_LOG_BYTES", 1100)
    monkeypatch.setattr(jobs, "MAX_LOG_BYTES", most)
    assert jobs_through_a_limit() == ["the state files stay bounded"] * is_caught
