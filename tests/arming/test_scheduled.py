import json
import os
import re
import signal
import time

import psutil
import pytest

from support.cron import FIRING_WAIT_SECONDS
from support.operator import Operator
from support.polling import eventually
from support.programs import put_on_path, shell_program
from support.repos import DATE, files_in, git


def events(operator, name):
    lines = (operator.scratch() / "journal.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == name]


def arm_and_hold(operator, *more):
    operator.write_queue("write a.txt", "write b.txt")
    (operator.home / "hold").touch()
    operator.away("arm", *operator.options(*more))
    eventually(operator.launches)


def kill_as_a_reboot_would(operator):
    watchdog = psutil.Process(events(operator, "watchdog_up")[0]["pid"])
    watchdog.parent().kill()
    watchdog.kill()


def test_a_killed_watchdog_is_back_in_seconds_with_no_firing(operator, fake_crontab):
    arm_and_hold(operator)
    eventually(lambda: events(operator, "spawned"))
    killed_at = time.time()
    os.kill(events(operator, "watchdog_up")[0]["pid"], signal.SIGKILL)
    try:
        (adopted,) = eventually(lambda: events(operator, "adopted"), 30)
    finally:
        (operator.home / "hold").unlink()
    print(f"The agent was adopted after {adopted['t'] - killed_at:.1f} s")
    eventually(lambda: "away-shop" not in fake_crontab.read_text())
    assert [row["attempts"] for row in operator.rows().values()] == [1, 1]


@pytest.mark.machine
@pytest.mark.skipif(not psutil.LINUX, reason="only Linux asks polkit")
def test_a_wake_lock_that_only_the_terminal_gets_is_noted(operator, fake_crontab, monkeypatch):
    body = '[ "$IN_TERMINAL" ] || { echo Access denied; exit 1; }; shift 3; exec "$@"'
    put_on_path(monkeypatch, operator.home / "bin", "systemd-inhibit", body)
    operator.write_queue("write a.txt")
    shown = operator.away("arm", *operator.options("--first-run-in-min", "30"), IN_TERMINAL="1")
    operator.away("disarm")
    assert "under cron the wake lock is not held (systemd-inhibit: Access denied)" in shown


def test_an_armed_night_starts_at_once_and_removes_its_task(operator, fake_crontab):
    arm_and_hold(operator)
    assert "away-shop" in fake_crontab.read_text()
    (operator.home / "hold").unlink()
    eventually(lambda: "away-shop" not in fake_crontab.read_text())
    assert {"a.txt", "b.txt"} <= set(operator.files_on(f"away/{DATE}"))


def test_a_login_that_fails_under_the_scheduler_is_seen_when_arming(operator, fake_crontab):
    operator.write_queue("write a.txt")
    (operator.home / "logged-out").touch()
    env = {"IN_TERMINAL": "1", "CLAUDE_CODE_OAUTH_TOKEN": "decoy"}
    shown = operator.away("arm", *operator.options(), status=1, **env)
    assert "under cron" in shown
    assert "logged in by CLAUDE_CODE_OAUTH_TOKEN, which a scheduled task does not" in shown
    assert "away-shop" not in fake_crontab.read_text()
    assert operator.launches() == []


def test_a_later_first_run_still_has_its_preflight_at_once(operator, fake_crontab):
    operator.write_queue("write a.txt")
    operator.away("arm", *operator.options("--first-run-in-min", "30"))
    assert "Armed, to start at " in operator.away("status")
    checks = json.loads(operator.away("health", "--json", status=2, PATH=""))["checks"]
    assert "is dead" not in str(checks)
    assert "Disarmed" in operator.away("disarm")
    assert operator.launches() == []


def test_disarm_now_interrupts_and_keeps_branch_and_worktree(operator, fake_crontab):
    arm_and_hold(operator)
    operator.away("disarm", "--dry-run")
    assert not (operator.scratch() / "STOP").exists()
    operator.away("disarm", "--now")
    assert (operator.scratch() / "STOP").read_text().startswith("disarmed 20")
    assert "away-shop" not in fake_crontab.read_text()
    assert events(operator, "night_ended")
    assert operator.rows()["Q-01"]["attempts"] == 0
    assert git(operator.worktree(), "branch", "--show-current") == f"away/{DATE}"


def test_disarm_all_ends_the_agent_of_a_dead_watchdog(operator, fake_crontab):
    arm_and_hold(operator)
    eventually(lambda: events(operator, "spawned"))
    kill_as_a_reboot_would(operator)
    assert "goes on from where it stood" not in operator.away("disarm", "--all", "--now")
    assert events(operator, "interrupted")[0]["cause"] == "operator"
    assert (operator.run_dir() / "morning-report.md").exists()


def test_a_machine_that_was_off_at_the_hard_stop_still_reports(operator, fake_crontab):
    operator.write_queue("write a.txt")
    operator.arm()
    env = operator.scratch() / "away.env"
    env.write_text(env.read_text() + "STOP_AT='2020-01-01 07:00'\n")
    (operator.home / "logged-out").touch()
    operator.away("watchdog", "--scheduled", env)
    assert "hard stop" in (operator.run_dir() / "morning-report.md").read_text()


def test_an_answer_takes_an_armed_night_up_again(operator, fake_crontab):
    operator.write_queue("ask a.txt")
    operator.away("arm", *operator.options())
    eventually(lambda: "away-shop" not in fake_crontab.read_text())
    operator.away("answer", "Q-01", "Spaces.")
    eventually(lambda: len(events(operator, "night_ended")) == 2)
    eventually(lambda: "away-shop" not in fake_crontab.read_text())
    assert "a.txt" in operator.files_on(f"away/{DATE}")


@pytest.mark.machine
def test_under_real_cron_a_night_survives_kill_9(operator, private_cron):
    shell_program(operator.home / ".discord/notify.sh", 'echo "$2" >> "$HOME/notified"')
    arm_and_hold(operator)
    kill_as_a_reboot_would(operator)
    (operator.home / "hold").unlink()
    eventually(lambda: "away-shop" not in private_cron.table(), FIRING_WAIT_SECONDS)
    assert [row["attempts"] for row in operator.rows().values()] == [1, 1]
    assert {"a.txt", "b.txt"} <= set(operator.files_on(f"away/{DATE}"))
    eventually(lambda: "revived" in files_in(operator.home).get("notified", ""))


def test_repositories_of_one_name_each_keep_their_own_task(operator, fake_crontab, tmp_path):
    def tasks():
        return re.findall(r"# awayrun:(\S+)", fake_crontab.read_text())

    (tmp_path / "other").mkdir()
    other = Operator(tmp_path.resolve() / "other", operator.home)
    try:
        for each in (operator, other):
            each.write_queue("write a.txt")
            each.away("arm", *each.options("--first-run-in-min", "30"))
        first, second = tasks()
        assert first == f"away-shop-{DATE}" != second
        for _ in range(2):
            other.away("disarm")
            assert tasks() == [first]
        assert "Next firing" not in other.away("status")
        other.away("arm", *other.options("--first-run-in-min", "30", "--date", "2027-03-04"))
        operator.away("arm", *operator.options("--first-run-in-min", "30", "--date", "2027-03-04"))
        other.away("disarm")
        assert "Next firing" in operator.away("status")
        operator.away("disarm")
        assert tasks() == [first]
    finally:
        operator.away("disarm", "--all")


@pytest.mark.parametrize("options", [(), ("--all",)])
def test_a_typo_in_the_settings_does_not_keep_a_night_running(operator, fake_crontab, options):
    arm_and_hold(operator)
    env = operator.scratch() / "away.env"
    env.write_text(env.read_text() + "LANE=2\n")
    try:
        assert "Disarmed" in operator.away("disarm", "--now", *options)
        assert events(operator, "night_ended")
        assert "away-shop" not in fake_crontab.read_text()
    finally:
        (operator.home / "hold").unlink()


def test_a_dead_night_that_cannot_be_closed_is_stopped_and_says_why(operator, fake_crontab):
    arm_and_hold(operator)
    kill_as_a_reboot_would(operator)
    (operator.home / "hold").unlink()
    env = operator.scratch() / "away.env"
    env.write_text(env.read_text() + "LANE=2\n")
    shown = operator.away("disarm", "--all", "--now", status=1)
    assert "LANE" in shown and "No night" not in shown
    assert (operator.scratch() / "STOP").exists()
