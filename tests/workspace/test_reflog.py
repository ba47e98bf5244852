"""The reflog shows, without git, that only records came after a commit."""

from awayrun.git.reflog import has_only_records_since
from support.repos import git, write


def is_known_to_stand_at(repo, commit):
    return has_only_records_since(f"{repo.main}/.git", repo.branch, commit)


def record(night, text):
    write(night.repo.run_dir, {"log.md": text})
    night.port.commit_records([], "Record")


def test_records_leave_the_work_as_it_is_and_a_row_does_not(night):
    before = night.port.tip()
    assert is_known_to_stand_at(night.repo, before)
    night.land({"a.txt": "new\n"})
    landed = night.port.tip()
    record(night, "one")
    record(night, "two")
    assert night.port.tip() != landed
    assert is_known_to_stand_at(night.repo, landed)
    assert not is_known_to_stand_at(night.repo, before)


def test_a_commit_by_hand_is_not_missed_when_it_is_not_logged(night):
    repo, before = night.repo, night.port.tip()
    record(night, "one")
    log = repo.main / ".git/logs/refs/heads" / repo.branch
    logged = log.read_bytes()
    git(repo.worktree, "commit", "--allow-empty", "-m", "By hand")
    assert not is_known_to_stand_at(repo, before)
    log.write_bytes(logged)
    assert not is_known_to_stand_at(repo, before)
    record(night, "two")
    assert not is_known_to_stand_at(repo, before)
