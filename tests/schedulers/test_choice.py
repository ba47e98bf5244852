import os

import pytest

from awayrun.errors import OperatorError
from awayrun.system.schedulers import backends
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.schedulers.records import task_environment
from support.real_processes import linux_only


@linux_only
@pytest.mark.parametrize(
    ("has_systemd", "lingers", "cron_runs", "chosen"),
    [
        (True, True, True, "systemd"),
        (True, False, True, "cron"),
        (True, False, False, "systemd"),
        (False, False, False, "cron"),
    ],
)
def test_the_scheduler_that_outlasts_a_logout_is_chosen(
    monkeypatch, make_task, has_systemd, lingers, cron_runs, chosen
):
    monkeypatch.setattr(backends, "has_systemd", lambda: has_systemd)
    monkeypatch.setattr(backends, "systemd_lingers", lambda: lingers)
    monkeypatch.setattr(backends, "is_cron_running", lambda: cron_runs)
    scheduler = default_scheduler()
    assert scheduler.name == chosen
    assert bool(scheduler.check(make_task())) == (not lingers and not cron_runs)


@linux_only
def test_with_no_scheduler_only_installing_fails(monkeypatch, tmp_path, make_task, awkward):
    monkeypatch.setenv("PATH", str(tmp_path))
    scheduler = default_scheduler()
    scheduler.remove("away-x")
    assert scheduler.names() == []
    with pytest.raises(OperatorError, match="away run"):
        scheduler.install(make_task())
    assert os.listdir(awkward) == []


def test_an_unknown_scheduler_is_refused(monkeypatch, make_task):
    monkeypatch.setenv("AWAY_SCHEDULER", "at")
    with pytest.raises(OperatorError, match="use one of systemd, cron"):
        default_scheduler().check(make_task())


def test_the_recorded_environment_holds_no_secret(tmp_path):
    environ = {
        "PATH": os.pathsep.join([str(tmp_path), ".", "", str(tmp_path)]),
        "USER": "me",
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_OAUTH_TOKEN": "dummy",
        "HTTPS_PROXY": "http://me:dummy@proxy.invalid",
    }
    assert task_environment(environ) == {"PATH": str(tmp_path), "USER": "me"}


@pytest.mark.parametrize(
    "change",
    [
        {"env": {"ANTHROPIC_API_KEY": "dummy"}},
        {"argv": ["/bin/env", "GH_TOKEN=dummy", "job"]},
        {"argv": ["/bin/job", "--key", "sk-ant-dummy"]},
    ],
)
def test_a_task_with_a_secret_is_refused_without_repeating_it(make_task, change):
    with pytest.raises(OperatorError, match="secret") as refusal:
        default_scheduler().install(make_task(**change))
    assert "dummy" not in str(refusal.value)
