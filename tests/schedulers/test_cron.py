import subprocess
import sys
import time

import pytest

from awayrun.errors import OperatorError
from awayrun.system.schedulers.port import default_scheduler
from support.cron import FIRING_WAIT_SECONDS
from support.polling import eventually
from support.programs import put_on_path
from support.real_processes import posix_only

pytestmark = posix_only

THEIRS = b"MAILTO=me\r\n\n# caf\xe9\n*/5 * * * *  backup # awayrun is nice\n"
REPORT = "import os, sys; print(sys.argv[1], os.getcwd(), os.getenv('STRAY'), sep='|')"
REMOVE_ITSELF = (
    "from awayrun.system.schedulers.port import default_scheduler\n"
    "default_scheduler().remove('away-repo-2027-01-02')\n"
)


@pytest.fixture
def table(fake_crontab):
    return fake_crontab


def test_other_lines_keep_their_bytes_and_order(table, make_task):
    table.write_bytes(THEIRS)
    scheduler, task = default_scheduler(), make_task()
    scheduler.install(task)
    scheduler.install(task._replace(every_seconds=5400))
    ours = table.read_bytes().removeprefix(THEIRS).decode().splitlines()
    assert [line.split()[:2] for line in ours] == [
        ["0", "0,3,6,9,12,15,18,21"],
        ["30", "1,4,7,10,13,16,19,22"],
    ]
    scheduler.remove(task.name)
    assert table.read_bytes() == THEIRS
    assert scheduler.next_firing(task.name) is None


def test_names_that_look_alike_stay_apart(table, make_task):
    names = ["away-a", "away-a-2", "away-日本", "away-中国", "away-a\n* * * * * b"]
    scheduler = default_scheduler()
    for name in names:
        scheduler.install(make_task(name=name, description=""))
    scheduler.remove("away-a")
    assert scheduler.names() == sorted(names[1:])
    assert len(table.read_bytes().splitlines()) == 4


def test_a_crontab_that_cannot_be_read_is_never_written(table, make_task, tmp_path, monkeypatch):
    body = f'[ "$1" = -l ] || touch {tmp_path}/written; echo "Permission denied" >&2; exit 1'
    put_on_path(monkeypatch, tmp_path / "bin", "crontab", body)
    scheduler, task = default_scheduler(), make_task()
    with pytest.raises(OperatorError, match=r"left alone \(Permission denied"):
        scheduler.install(task)
    assert not (tmp_path / "written").exists()
    assert scheduler.next_firing(task.name) is None


def test_a_removal_that_did_not_take_is_an_error(table, make_task, tmp_path, monkeypatch):
    scheduler, task = default_scheduler(), make_task()
    scheduler.install(task)
    put_on_path(monkeypatch, tmp_path / "bin", "crontab", f"cat {table}")
    with pytest.raises(OperatorError, match="still holds"):
        scheduler.remove(task.name)


def test_installs_at_once_lose_no_line(table, make_task):
    code = (
        "import sys; from awayrun.system.schedulers.port import default_scheduler\n"
        "from awayrun.ports import Task\n"
        "default_scheduler().install(Task(sys.argv[1], ['/bin/true'], '/', {}, '/dev/null', 60))"
    )
    names = [f"away-{number}" for number in range(4)]
    racers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in names]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert default_scheduler().names() == names


@pytest.mark.parametrize("damage", [b"{", None])
def test_a_task_with_no_sound_record_is_still_listed_and_removed(table, make_task, awkward, damage):
    scheduler, task = default_scheduler(), make_task()
    scheduler.install(task)
    (record,) = awkward.rglob("*.json")
    record.write_bytes(damage) if damage else record.unlink()
    assert scheduler.names() == [task.name]
    scheduler.remove(task.name)
    assert table.read_bytes() == b""


def test_start_now_has_crons_bare_environment(table, make_task, awkward, logged, monkeypatch):
    monkeypatch.setenv("STRAY", "from the operator's shell")
    scheduler, task = default_scheduler(), make_task(REPORT, first_in_seconds=3600)
    scheduler.install(task)
    assert scheduler.next_firing(task.name) > time.time() + 3000
    scheduler.start_now(task.name)
    eventually(lambda: logged().endswith("\n"))
    assert logged() == f"{task.argv[-1]}|{awkward}|None\n"


def test_the_first_firing_after_until_is_the_last(table, make_task, logged):
    scheduler, task = default_scheduler(), make_task("print('report')", until=1.0)
    scheduler.install(task)
    scheduler.start_now(task.name)
    eventually(lambda: logged() == "report\n")
    assert scheduler.names() == []


@pytest.mark.machine
def test_real_cron_fires_a_task_that_removes_itself(private_cron, make_task, awkward, logged):
    subprocess.run(["crontab", "-"], input=b"0 0 1 1 * true\n", check=True)
    task = make_task(REMOVE_ITSELF + REPORT, every_seconds=60)
    default_scheduler().install(task)
    assert task.name in private_cron.table()
    eventually(lambda: logged().endswith("\n"), FIRING_WAIT_SECONDS)
    assert logged() == f"{task.argv[-1]}|{awkward}|None\n"
    assert private_cron.table() == "0 0 1 1 * true\n"
