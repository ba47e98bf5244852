import plistlib
import subprocess

import pytest

from awayrun.errors import OperatorError
from awayrun.system.schedulers.port import default_scheduler
from support.polling import eventually
from support.programs import put_on_path
from support.real_processes import posix_only

pytestmark = posix_only


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    """Exists while the stand-in launchctl has the agent, and holds what it prints of it."""
    state = tmp_path / "loaded"
    body = f"case $1 in bootstrap) : > {state};; bootout) rm {state};; print) cat {state};; esac"
    put_on_path(monkeypatch, tmp_path / "bin", "launchctl", body)
    monkeypatch.setenv("AWAY_SCHEDULER", "launchd")
    return state


@pytest.mark.parametrize(
    ("when", "calendar"),
    [
        ({"every_seconds": 1800}, [{"Minute": 0}, {"Minute": 30}]),
        ({"daily_at": (0, 5)}, [{"Hour": 0, "Minute": 5}]),
    ],
)
def test_the_agent_runs_with_no_environment(loaded, make_task, awkward, logged, when, calendar):
    task = make_task("import os; print(os.environ['HOME'])", **when)
    default_scheduler().install(task)
    (path,) = (awkward / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert (agent["Label"], agent["StartCalendarInterval"]) == (path.stem, calendar)
    subprocess.run(agent["ProgramArguments"], env={}, check=True)
    assert logged() == f"{awkward}\n"
    default_scheduler().remove(task.name)
    assert not (loaded.exists() or path.exists())


def test_a_running_agent_is_unloaded_only_after_it_ends(loaded, make_task):
    scheduler, task = default_scheduler(), make_task()
    scheduler.install(task)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as running:
        loaded.write_text(f"\tstate = running\n\tpid = {running.pid}\n")
        scheduler.remove(task.name)
        assert scheduler.names() == []
        assert loaded.exists()
    eventually(lambda: not loaded.exists())


def test_replacing_an_agent_waits_for_launchd_to_let_go_of_it(
    loaded, make_task, monkeypatch, tmp_path
):
    default_scheduler().install(make_task())
    # After a bootout, it shows the agent once more and refuses the first bootstrap.
    body = f"""cd {tmp_path}; case $1 in
        bootout) mv loaded leaving; : > busy;;
        print) cat loaded || rm leaving;;
        bootstrap) rm busy && exit 5; : > loaded;;
    esac"""
    put_on_path(monkeypatch, tmp_path / "slow", "launchctl", body)
    default_scheduler().install(make_task())
    assert loaded.exists()


@pytest.mark.parametrize(
    "folder",
    [
        "Documents",
        "desktop",
        "Library/CloudStorage/Dropbox",
        "Library/Mobile Documents",
        "/Volumes/X",
    ],
)
def test_a_protected_folder_is_warned_of(loaded, make_task, awkward, folder):
    assert default_scheduler().check(make_task()) == []
    (awkward / "link").symlink_to(awkward / folder)
    for cwd in (awkward / folder / "repo", awkward / "link/repo"):
        (warning,) = default_scheduler().check(make_task(cwd=str(cwd)))
        assert "Full Disk Access" in warning


def test_over_ssh_a_login_at_the_screen_is_needed(loaded, make_task, monkeypatch, tmp_path):
    monkeypatch.setenv("SSH_CONNECTION", "decoy")
    assert "logged in at the screen" in default_scheduler().check(make_task())[0]
    put_on_path(monkeypatch, tmp_path / "ssh", "launchctl", "exit 125")
    with pytest.raises(OperatorError, match="logged in at the screen"):
        default_scheduler().check(make_task())
