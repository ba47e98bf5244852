"""The watchdog dies before each change that it makes in turn, and a new one repeats the call."""

import itertools
import os
import shutil
import sys

import pytest

from awayrun.git import disk, worktree
from support import repos
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import files_in, git, write

pytestmark = posix_only
TREE = {".gitignore": "*.log\n", "a.txt": "a\n", "b.txt": "b\n", "old/c.txt": "c\n"}
EDITS = {"a.txt": "new a\n", "b.txt": "new b\n", "old/c.txt": None, "new/d.txt": "new d\n"}
LANDED = {path: text for path, text in (TREE | EDITS).items() if text}
STEPS = ("subprocess.Popen", "os.rename", "os.truncate")
DIED = 9


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "LOCK_GRACE_SECONDS", 0)
    return RealLane(repos.make_repo(tmp_path / "live", TREE))


def dies(call, is_fatal):
    """Run `call` in a child that ends, with no clean-up, at the first fatal audit event."""
    if not (child := os.fork()):
        try:
            sys.addaudithook(lambda *event: is_fatal(*event) and os._exit(DIED))
            call()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, DIED)
    return code == DIED


def after_each_death(night, call):
    """Yields a new watchdog's workspace, each time from the same beginning."""
    live = night.repo.main.parent
    saved = shutil.copytree(live, live.with_name("saved"))
    for fatal in itertools.count():
        steps = itertools.count()
        night.restart()
        if not dies(call, lambda event, _, s=steps, n=fatal: event in STEPS and next(s) == n):
            assert fatal > 2
            return
        yield night.restart()
        shutil.rmtree(live)
        shutil.copytree(saved, live)


def test_a_landing_is_whole_or_absent_and_happens_once(night):
    candidate = night.stage(EDITS)
    outcomes = set()
    for port in after_each_death(night, lambda: night.port.land(candidate)):
        outcomes.add(landed := port.has_landed(candidate.commit))
        assert files_in(night.repo.worktree) == (LANDED if landed else TREE)
        assert night.operators_status() == []
        assert (port.land(candidate).result, port.tip()) == ("landed", candidate.commit)
        assert not list(night.repo.main.rglob("*.lock"))
    assert outcomes == {True, False}


def test_records_are_committed_once(night):
    write(night.repo.run_dir, {"queue.md": "done"})
    for port in after_each_death(night, lambda: night.port.commit_records([], "Records")):
        port.commit_records([], "Records")
        assert git(night.repo.worktree, "log", "--format=%s") == "Records\nStart"
        assert night.operators_status() == []


def test_work_survives_a_death_in_staging_or_starting(night):
    write(night.lane, EDITS | {"x.log": "cache"})
    repos.commit(night.repo.worktree, {"mine": ""})

    def stage_and_retry():
        work = night.port.snapshot(1)
        night.port.stage(1, work, "Row")
        night.port.start(1, work)

    for port in after_each_death(night, stage_and_retry):
        port.start(1, port.snapshot(1))
        assert files_in(night.lane) == LANDED | {"mine": "", "x.log": "cache"}


def test_a_death_while_sealing_again_leaves_one_seal_or_the_other(tmp_path):
    first, second = {"node_modules/a": "1"}, {"node_modules/a": "2", "node_modules/b": "2"}
    night = RealLane(repos.make_repo(tmp_path / "live", TREE), lambda lane: write(lane, first))
    night.stage()
    write(night.lane, second)
    found = []
    for port in after_each_death(night, lambda: night.port.seal_lane_again(1)):
        port.start(1)
        found.append(files_in(night.lane))
    assert (found[0], found[-1]) == (TREE | first, TREE | second)
    assert all(each in (found[0], found[-1]) for each in found)


@pytest.mark.parametrize(("limit", "writer"), [(0, "read-tree -m -u"), (100, "checkout-index")])
def test_files_that_git_left_half_written_are_finished_and_the_operators_are_not(
    night, monkeypatch, limit, writer
):
    monkeypatch.setattr(worktree, "PLAIN_PATH_CHARS_MAX", limit)
    candidate = night.stage(EDITS)

    def is_writing_files(event, details):
        return event == "subprocess.Popen" and writer in " ".join(details[1])

    assert dies(lambda: night.port.land(candidate), is_writing_files)
    write(night.repo.worktree, {"a.txt": "ne", "b.txt": "the operator's, since the crash"})
    locks = ["worktrees/project-away/away-index.lock", f"refs/away/{repos.DATE}/R1.lock"]
    write(night.repo.main / ".git", dict.fromkeys(locks, ""))
    write(night.repo.scratch, {"lanes/1.private/index.lock": ""})
    port = night.restart()
    assert files_in(night.repo.worktree) == LANDED | {"b.txt": "the operator's, since the crash"}
    assert night.operators_status() == [" M b.txt"]
    assert port.start(1, port.keep("R1", candidate.commit)) == ()
