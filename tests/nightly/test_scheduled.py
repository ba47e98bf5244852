import sys
from datetime import datetime, timedelta

import pytest

from awayrun.layout import STATE_FOLDER
from awayrun.system.clock import machine_zone
from awayrun.system.schedulers.port import default_scheduler
from support.cron import FIRING_WAIT_SECONDS
from support.polling import eventually
from support.programs import put_on_path
from support.repos import git


def wait_for_the_night(operator, table, seconds):
    eventually(lambda: list(operator.repo.parent.glob("shop-worktrees/*-run/STOP")), seconds)
    eventually(lambda: "away-shop" not in table())
    operator.away("merge")
    assert git(operator.repo, "show", "main:a.txt") == "ok"
    assert "awaynightly-shop" in table()
    operator.away("nightly", "--off")
    assert "away" not in table()


def arm_within_its_hours(operator):
    operator.away("add", "write a.txt", "--check", "test -f a.txt")
    at = f"{datetime.now(machine_zone()) - timedelta(hours=1):%H:%M}"
    operator.away("nightly", "--at", at, "--stop-at", "8h", TZ="")


def test_within_its_hours_it_arms_at_once_in_a_bare_environment(operator, fake_crontab):
    arm_within_its_hours(operator)
    wait_for_the_night(operator, fake_crontab.read_text, 60)


@pytest.mark.machine
def test_a_login_that_fails_under_the_scheduler_is_seen_when_it_is_set(operator, fake_crontab):
    (operator.home / "logged-out").touch()
    words = ("nightly", "--at", "23:00", "--stop-at", "07:00")
    assert "under cron" in operator.away(*words, status=1, IN_TERMINAL="1")
    assert "away" not in fake_crontab.read_text()
    assert "No nightly" in operator.away("nightly")


FIRE = 'env -i {python} -m awayrun.system.schedulers.fire ~/{tasks}/"$key".json >/dev/null 2>&1 &'
STAND_INS = {
    "launchd": (
        "launchctl",
        "case $1 in print) exit 113;; kickstart) key=${2#*/awayrun.}; FIRE;; esac",
    ),
    "systemd": (
        "systemctl",
        "case $2 in is-active) exit 3;; start) key=${4%.service}; FIRE;; esac",
    ),
}


@pytest.mark.machine
@pytest.mark.parametrize("name", STAND_INS)
def test_it_arms_under_stand_ins_for_the_other_schedulers(operator, monkeypatch, tmp_path, name):
    program, body = STAND_INS[name]
    fire = FIRE.format(python=sys.executable, tasks=f"{STATE_FOLDER}/tasks")
    put_on_path(monkeypatch, tmp_path / "bin", program, body.replace("FIRE;;", f"{fire} ;;"))
    monkeypatch.setenv("AWAY_SCHEDULER", name)
    arm_within_its_hours(operator)
    wait_for_the_night(operator, lambda: " ".join(default_scheduler().names()), 60)


@pytest.mark.machine
def test_real_cron_fires_a_nightly(operator, private_cron):
    at = f"{datetime.now(machine_zone()) + timedelta(seconds=90):%H:%M}"
    operator.away("nightly", "--at", at, "--stop-at", "2h", TZ="")
    operator.away("add", "write a.txt", "--check", "test -f a.txt")
    assert operator.launches() == []
    wait_for_the_night(operator, private_cron.table, FIRING_WAIT_SECONDS)
