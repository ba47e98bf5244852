import shutil
import subprocess

import pytest

from awayrun.errors import OperatorError
from awayrun.system.schedulers.port import default_scheduler
from support.programs import put_on_path
from support.real_processes import linux_only

pytestmark = linux_only


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    def install(cases="is-active) exit 3;;"):
        body = f'echo "$*" >> {tmp_path}/calls; case $2 in {cases} esac'
        put_on_path(monkeypatch, tmp_path / "bin", "systemctl", body)

    monkeypatch.setenv("AWAY_SCHEDULER", "systemd")
    install()
    return install


@pytest.fixture
def units(awkward):
    return awkward / ".config/systemd/user"


def test_a_task_is_enabled_started_and_removed_but_never_stopped(
    systemctl, make_task, units, tmp_path, monkeypatch
):
    scheduler, task = default_scheduler(), make_task(name="away-x")
    scheduler.install(task)
    scheduler.start_now(task.name)
    (units / "away-theirs.timer").write_text("[Timer]\n")
    assert "OnCalendar=*-*-* *:0,15,30,45:00\n" in (units / "away-x.timer").read_text()
    assert scheduler.names() == ["away-x"]
    monkeypatch.setenv("AWAY_SCHEDULER", "cron")
    default_scheduler().remove(task.name)
    assert [path.name for path in units.iterdir()] == ["away-theirs.timer"]
    calls = (tmp_path / "calls").read_text().replace("--user ", "").splitlines()
    assert {"enable away-x.timer", "disable --now away-x.timer"} <= set(calls)
    assert [call for call in calls if "service" in call] == [
        "start --no-block away-x.service",
        "reset-failed away-x.service",
    ]


def test_a_refused_install_leaves_nothing(systemctl, make_task, units):
    systemctl("enable) echo 'No medium found' >&2; exit 1;; is-active) exit 3;;")
    with pytest.raises(OperatorError, match="No medium found"):
        default_scheduler().install(make_task())
    assert list(units.iterdir()) == []


def test_a_timer_that_stays_active_is_an_error(systemctl, make_task):
    default_scheduler().install(make_task(name="away-x"))
    systemctl("")
    with pytest.raises(OperatorError, match="still active"):
        default_scheduler().remove("away-x")


@pytest.mark.machine
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("when", [{}, {"every_seconds": 2700}, {"daily_at": (6, 5)}])
def test_systemd_accepts_the_units(systemctl, make_task, units, tmp_path, monkeypatch, when):
    default_scheduler().install(make_task(name="away-日本 %i-2027", **when))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    copies = shutil.copytree(units, tmp_path / "units")
    verify = ["systemd-analyze", "verify", "--user", "--recursive-errors=no", *copies.iterdir()]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
