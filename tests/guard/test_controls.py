"""`--status`, `--open` and `--reset`."""

import json

import pytest

from awayrun.account.breaker import Breaker, Call
from awayrun.guard.commands import status_of
from awayrun.outcomes import Outcome, RunFacts
from support.guarding import NOON, RESET


def test_status_with_a_future_clock_writes_nothing_and_says_so(rig):
    rig.hit_limit()
    before = rig.state_file.read_bytes()
    ended = rig.run("--status", now=RESET + 1)
    assert json.loads(ended.stdout)["is_open"] is False
    assert "CLAUDE_GUARD_NOW is set" in ended.stderr
    assert rig.state_file.read_bytes() == before


def test_status_has_the_documented_keys_before_anything_has_run(rig):
    assert rig.status() == {
        "version": 1,
        "is_open": False,
        "open_until": 0,
        "remaining_seconds": 0,
        "reason": None,
        "opened_at": None,
        "last_success": None,
        "consecutive_failures": [],
    }
    assert not rig.state_file.exists()


def test_a_manual_hold_never_has_more_time_left_than_was_asked_for(rig):
    status = json.loads(rig.run("--open", "600", "lunch").stdout)
    assert status["open_until"] - status["opened_at"] == 600
    assert status["remaining_seconds"] <= 600


def test_the_time_left_is_not_rounded_up_twice():
    breaker = Breaker({}, NOON + 0.5)
    breaker.record(Call("", "cron", NOON), Outcome("limit", "usage limit", "all"), RunFacts())
    assert status_of(breaker)["remaining_seconds"] == 21600


def test_an_older_state_file_is_obeyed_and_its_other_keys_survive(rig):
    old = {"version": 1, "open_until": NOON + 50, "reason": "quota-message", "mine": "é"}
    rig.state_file.write_text(json.dumps(old))
    assert rig.run("-p", now=NOON).returncode == 75
    assert rig.status(now=NOON)["remaining_seconds"] == 50
    assert rig.run("--reset", now=NOON).returncode == 0
    state = rig.state()
    assert (state["mine"], state["open_until"]) == ("é", 0)
    assert rig.state_file.read_bytes().decode() == json.dumps(state, sort_keys=True) + "\n"


@pytest.mark.parametrize("line", ["--open", "--open 6h why", "--open 60", "--reset now"])
def test_a_mistyped_control_changes_nothing(rig, line):
    ended = rig.run(*line.split())
    assert (ended.returncode, ended.stderr[:6]) == (2, "usage:")
    assert not rig.state_file.exists()
