import os
import subprocess
import sys
import time

import pytest

from awayrun.system.schedulers.fire import LOG_BYTES_MAX
from awayrun.system.schedulers.records import TaskRecord, TaskRecords, Timetable, default_folder
from support.polling import eventually


@pytest.fixture
def firing(awkward):
    def argv_for(task, not_before=0):
        records = TaskRecords(default_folder())
        records.save(TaskRecord(task, Timetable(15, 0, not_before), "cron"))
        return [sys.executable, "-m", "awayrun.system.schedulers.fire", records.path(task.name)]

    return argv_for


def test_output_goes_to_the_log_and_the_status_to_the_scheduler(firing, make_task, logged):
    task = make_task("import os, sys; sys.exit(os.environ['WORD'])", env={"WORD": "é"})
    assert subprocess.call(firing(task)) == 1
    assert logged() == "é\n"


def test_nothing_runs_before_the_first_firing(firing, make_task, logged):
    assert subprocess.call(firing(make_task("print(1)"), time.time() + 3600)) == 0
    assert logged() == ""


def test_a_firing_is_skipped_only_while_the_last_one_runs(firing, make_task, awkward, logged):
    code = "import os, time; print(1, flush=True)\nwhile not os.path.exists('go'): time.sleep(0.01)"
    argv = firing(make_task(code))
    with subprocess.Popen(argv):
        try:
            eventually(logged)
            assert subprocess.call(argv, timeout=20) == 0
        finally:
            (awkward / "go").touch()
    assert logged() == "1\n"
    subprocess.call(argv)
    assert logged() == "1\n1\n"


def test_a_program_that_has_gone_is_logged(firing, make_task, awkward, logged):
    assert subprocess.call(firing(make_task(argv=[str(awkward / "gone")]))) == 1
    assert "cannot start" in logged()


def test_a_large_log_is_set_aside(firing, make_task, logged):
    task = make_task("print('new')")
    os.makedirs(os.path.dirname(task.log))
    with open(task.log, "wb") as log:
        log.truncate(LOG_BYTES_MAX + 1)
    subprocess.call(firing(task))
    assert logged() == "new\n"
    assert os.path.getsize(task.log + ".1") > LOG_BYTES_MAX


def test_a_task_that_is_denied_its_folder_says_so_beside_its_record(firing, make_task, awkward):
    (awkward / "file").touch()
    denied = awkward / "file/repo"
    argv = firing(make_task(cwd=str(denied), log=str(denied / "task.log")))
    assert subprocess.call(argv) == 1
    with open(argv[-1].removesuffix("json") + "log", encoding="utf-8") as log:
        assert "cannot start" in log.read()
