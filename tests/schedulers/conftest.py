import sys

import pytest

from awayrun.ports import Task
from awayrun.system.schedulers.records import task_environment

AWKWARD = "a b 'c' %d $HOME 日本語" + ("" if sys.platform == "win32" else ' "e" \\\\f\\%')


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """A home folder whose name troubles every scheduler's quoting."""
    folder = tmp_path / AWKWARD
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture
def make_task(awkward):
    def make(code="pass", name="away-repo-2027-01-02", **changes):
        argv = [sys.executable, "-X", "utf8", "-c", code, AWKWARD]
        log = str(awkward / "logs/task.log")
        task = Task(name, argv, str(awkward), task_environment(), log, 900, description=AWKWARD)
        return task._replace(**changes)

    return make


@pytest.fixture
def logged(awkward):
    log = awkward / "logs/task.log"
    return lambda: log.read_text(encoding="utf-8") if log.exists() else ""
