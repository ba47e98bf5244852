"""Working a night in the terminal."""

import pytest

from support.polling import eventually
from support.real_processes import Nursery
from support.repos import DATE, files_in


def test_no_secret_is_written_or_reaches_the_agent(operator):
    operator.write_queue("write a.txt")
    operator.away("run", *operator.options(), ANTHROPIC_API_KEY="sk-ant-dummy")
    assert operator.rows()["Q-01"]["status"] == "done"
    assert "sk-ant-dummy" not in str([files_in(operator.repo.parent), files_in(operator.home)])


def test_a_dry_run_of_the_watchdog_needs_a_stub(operator):
    operator.write_queue("write a.txt")
    operator.arm()
    env = operator.scratch() / "away.env"
    for claude in ("", "claude", "claude-quota-guard"):
        assert "stub" in operator.away("watchdog", env, status=1, AWAY_NO_SLEEP="1", CLAUDE=claude)
    operator.away("watchdog", env, AWAY_NO_SLEEP="1")
    assert operator.rows()["Q-01"]["status"] == "done"
    assert not (operator.home / ".claude/state/claude-quota-circuit.json").exists()


@pytest.mark.parametrize(("presses", "first_row"), [(1, "done"), (2, "pending")])
def test_one_ctrl_c_finishes_the_row_and_two_stop_at_once(operator, tmp_path, presses, first_row):
    operator.write_queue("write a.txt", "write b.txt")
    (operator.home / "hold").touch()
    command = operator.command("run", "--claude", operator.claude, *operator.options())
    with Nursery(tmp_path) as nursery:
        night = nursery.spawn(command, cwd=str(operator.repo))
        eventually(operator.launches)
        for flag in ("STOP", "STOP_NOW")[:presses]:
            night.signal("interrupt")
            eventually(lambda flag=flag: (operator.scratch() / flag).exists())
        if presses == 1:
            (operator.home / "hold").unlink()
        eventually(lambda: not night.is_running())
    assert night.exit_code == 0
    assert [row["status"] for row in operator.rows().values()] == [first_row, "pending"]
    assert (operator.run_dir() / "morning-report.md").exists()


def test_disarming_a_night_that_is_over_says_only_that(operator):
    operator.work("write a.txt")
    assert operator.away("disarm") == f"Night {DATE} of {operator.repo.as_posix()} is over.\n"
