"""What counts as work in a real lane, and what the agent's own git sees there."""

import os
import shutil
import subprocess
import sys

import pytest

from awayrun.errors import WorkspaceError
from awayrun.git.lane import LISTED_ENTRIES_MAX
from support import repos
from support.real_lane import LINES, TREE, RealLane
from support.real_processes import posix_only
from support.repos import files_in, git, write

# As left by CLI 2.1.358 when it was killed during a sandboxed command.
PLACEHOLDERS = """
    .bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode
    .zprofile .zshrc .claude/agents .claude/commands .claude/hooks .claude/launch.json
    .claude/loop.md .claude/output-styles .claude/routines .claude/scheduled_tasks.json
    .claude/settings.json .claude/settings.local.json .claude/skills .claude/workflows
    .git/config.lock
"""


def test_the_agents_git_is_kept_in_step(repo):
    git(repo.main, "tag", "-a", "v1", "-m", "One")
    git(repo.main, "remote", "add", "origin", str(repo.main))
    night = RealLane(repo)
    night.stage({"new.txt": "new\n"}, "First row")
    assert git(night.lane, "status", "--porcelain") == git(night.lane, "remote") == ""
    assert git(night.lane, "log", "--format=%s %an") == "First row Operator\nStart Operator"
    assert git(night.lane, "describe").startswith("v1-1-")
    night.port.start(1, night.port.snapshot(1))
    assert git(night.lane, "status", "--porcelain", "--branch") == f"## {repo.branch}\n?? new.txt"


def test_only_files_count_whatever_the_agent_committed(night):
    main = git(night.repo.main, "rev-parse", "main")
    repos.commit(night.lane, {"x.log": "forced", "gone": "", "new.txt": "1"})
    git(night.lane, "branch", "--force", "main")
    assert night.land({"gone": None, "new.txt": "2"}) == {"new.txt": "A"}
    assert git(night.repo.main, "rev-parse", "main") == main


def test_a_stash_outlives_an_interruption(night):
    write(night.lane, {"src/b.txt": "stashed\n"})
    git(night.lane, "stash")
    night.port.start(1, night.port.snapshot(1))
    git(night.lane, "stash", "pop")
    assert night.land() == {"src/b.txt": "M"}


def test_placeholders_never_land_but_empty_files_do(night):
    for name in [*PLACEHOLDERS.split(), "src/.bashrc"]:
        write(night.lane, {name: ""})
        (night.lane / name).chmod(0o444)
    empty = {"src/__init__.py": "", "data/.gitkeep": ""}
    assert night.land(empty) == dict.fromkeys(empty, "A")
    assert files_in(night.lane) == TREE | empty
    git(night.lane, "config", "some.key", "works")


def test_caches_are_no_change_even_if_the_repository_does_not_ignore_them(night):
    caches = {"src/__pycache__/b.cpython-311.pyc": "", ".coverage": "", "src/.DS_Store": ""}
    write(night.lane, caches)
    assert git(night.lane, "status", "--porcelain") == ""
    shutil.rmtree(night.lane / ".git")
    assert night.port.snapshot(1) == ""
    wanted = {".gitignore": "!.coverage\n"}
    assert night.land(wanted) == {".gitignore": "M", ".coverage": "A"}


def test_the_operators_excludes_hold_and_the_agents_set_aside(repo, home):
    write(home, {".config/git/ignore": ".env\n"})
    write(repo.main, {".git/info/exclude": "private\n"})
    night = RealLane(repo)
    write(night.lane, {".env": "key", "private": "", "answer": "42", "new.txt": ""})
    assert git(night.lane, "status", "--porcelain") == "?? answer\n?? new.txt"
    assert night.stage({".git/info/exclude": "answer\n!private\n!.env\n"}).changes == (
        ("A", "new.txt"),
    )
    assert files_in(night.lane) == TREE | {"new.txt": ""}


def test_the_check_sees_no_empty_folder_and_no_late_edit(night):
    (night.lane / "empty").mkdir()
    write(night.lane, {"new.txt": "new"})
    work = night.port.snapshot(1)
    write(night.lane, {"new.txt": "late"})
    night.port.stage(1, work, "Row")
    assert files_in(night.lane) == TREE | {"new.txt": "new"}
    assert not (night.lane / "empty").exists()


def test_files_under_a_checks_own_ignore_rules_are_no_work(night):
    night.stage({"new.txt": ""})
    write(night.lane, {"out/.gitignore": "*.tmp\n", "out/a.tmp": ""})
    night.port.start(1)
    assert (files_in(night.lane), night.port.snapshot(1)) == (TREE, "")


def test_bootstraps_large_and_empty_folders_survive(repo):
    made = {f"node modules[1]/{number}": "" for number in range(LISTED_ENTRIES_MAX + 1)}

    def bootstrap(lane):
        write(lane, made | {"generated.py": "bootstrap"})
        (lane / "tmp").mkdir()

    night = RealLane(repo, bootstrap)
    assert git(night.lane, "status", "--porcelain") == ""
    write(night.lane, {"tmp/left": ""})
    night.restart().start(1)
    assert night.land({"node modules[1]/cache": "", "new.txt": ""}) == {"new.txt": "A"}
    assert made.keys() < files_in(night.lane).keys()
    assert os.listdir(night.lane / "tmp") == []
    repos.commit(repo.worktree, {"generated.py": "now tracked"})
    night.port.start(1)
    assert night.land({"generated.py": "edited"}) == {"generated.py": "M"}


def test_what_was_set_aside_never_joins_a_folder_that_a_second_set_up_made(night):
    night.stage({"modules/cheat.log": "", "new.txt": ""})
    made = {f"modules/{number}": "" for number in range(LISTED_ENTRIES_MAX + 1)}
    write(night.lane, made)
    night.restart().seal_lane_again(1)
    assert git(night.lane, "status", "--porcelain") == ""
    night.restart().start(1)
    assert files_in(night.lane) == TREE | made


def test_bootstraps_edit_is_left_out_of_the_agents_edit_to_that_file(repo):
    night = RealLane(repo, lambda lane: write(lane, {"a.txt": f"bootstrap\n{LINES}"}))
    night.land({"a.txt": f"bootstrap\n{LINES}agent\n"})
    assert files_in(repo.worktree)["a.txt"] == f"{LINES}agent\n"
    assert files_in(night.lane)["a.txt"] == f"bootstrap\n{LINES}agent\n"


def test_edits_to_different_lines_merge(night):
    repos.commit(night.repo.worktree, {"a.txt": f"operator\n{LINES}"})
    night.land({"a.txt": f"{LINES}agent\n"})
    assert files_in(night.repo.worktree)["a.txt"] == f"operator\n{LINES}agent\n"


@pytest.mark.parametrize(
    ("operators", "agents"),
    [
        ({"a.txt": None}, {"a.txt": "agent\n"}),
        ({"a.txt": "operator\n"}, {"a.txt": None}),
        ({"new": "operator\n"}, {"new": "agent\n"}),
        ({"new": "\0operator"}, {"new": "\0agent"}),
        ({"new": "file"}, {"new/inner": "agent"}),
        ({"new/inner": "operator"}, {"new": "file"}),
    ],
)
def test_other_kinds_of_conflict_lose_no_work(night, operators, agents):
    repos.commit(night.repo.worktree, operators)
    assert night.stage(agents).conflicts == tuple(agents)
    assert night.port.start(1, night.port.snapshot(1)) == tuple(agents)
    for path, text in agents.items():
        assert (text or "") in files_in(night.lane).get(path, "")


@posix_only
def test_odd_names_links_and_modes_land(night):
    names = ["-rf", ":(top)x", "a b\tc", 'q"*?', "new\nline", "日本語.md", "back\\slash"]
    names += ["latin\udce9"] * (sys.platform == "linux")
    (night.lane / "link").symlink_to("nowhere")
    (night.lane / "a.txt").chmod(0o755)
    landed = night.land(dict.fromkeys(names, "text"), "--amend\0 $(x)\n\n# kept \ud800")
    assert landed == dict.fromkeys([*names, "link"], "A") | {"a.txt": "M"}
    assert os.readlink(night.repo.worktree / "link") == "nowhere"
    assert os.access(night.repo.worktree / "a.txt", os.X_OK)
    assert git(night.lane, "log", "-1", "--format=%B") == "--amend $(x)\n\n# kept ?"
    assert night.operators_status() == []


def test_files_and_folders_swap(night):
    shutil.rmtree(night.lane / "src")
    edits = {"a.txt": None, "a.txt/inner": "in", "src": "file"}
    assert night.land(edits) == {"a.txt": "D", "a.txt/inner": "A", "src": "A", "src/b.txt": "D"}
    assert files_in(night.repo.worktree) == files_in(night.lane)
    assert night.operators_status() == []


@posix_only
def test_a_link_in_a_folders_place_is_never_written_through(night, tmp_path):
    (night.lane / "src").rename(tmp_path / "outside")
    (night.lane / "src").symlink_to(tmp_path / "outside")
    work = night.port.snapshot(1)
    night.port.check_out(1, night.port.tip())
    assert files_in(night.lane) == TREE
    assert night.port.stage(1, work, "Row").changes == (("A", "src"), ("D", "src/b.txt"))
    night.port.start(1)
    assert files_in(night.lane) == TREE
    assert files_in(tmp_path / "outside") == {"b.txt": "b\n"}


def test_autocrlf_is_the_repositorys_own(tmp_path):
    main = repos.make_checkout(tmp_path / "project", TREE)
    git(main, "config", "core.autocrlf", "true")
    git(main, "config", "core.safecrlf", "true")
    night = RealLane(repos.add_worktree(main))
    assert (files_in(night.lane)["src/b.txt"], night.stage().changes) == ("b\r\n", ())
    night.port.start(1)
    assert night.land({"src/b.txt": "b\n", "new": "x\r\ny\n"}) == {"new": "A"}
    assert night.port.read(night.port.tip(), "new") == "x\ny\n"
    git(night.lane, "diff", "--exit-code")


def test_a_missing_lane_is_not_a_deletion_of_everything(night):
    shutil.rmtree(night.lane)
    assert not night.port.has_lane(1)
    with pytest.raises(WorkspaceError, match="no lane"):
        night.port.snapshot(1)


def test_no_identity_sha256_and_a_sparse_main_checkout(tmp_path):
    main = repos.make_checkout(tmp_path / "project", TREE, "--object-format=sha256")
    git(main, "config", "--remove-section", "user")
    git(main, "config", "user.useConfigOnly", "true")
    git(main, "sparse-checkout", "set", "--no-cone", "/a.txt")
    night = RealLane(repos.add_worktree(main))
    assert night.land({"src/b.txt": "new\n"}) == {"src/b.txt": "M"}
    repos.commit(night.lane, {"more": ""})
    assert git(night.lane, "log", "-2", "--format=%an") == "awayrun\nawayrun"
    assert night.operators_status() == []


@posix_only
def test_a_folder_that_a_check_moved_behind_a_link_comes_back_whole(night):
    repos.commit(night.repo.worktree, {"src/c.txt": "c\n"})
    night.port.check_out(1, night.port.tip())
    (night.lane / "src").rename(night.lane / "moved")
    (night.lane / "src").symlink_to("moved")
    write(night.lane, {"moved/c.txt": "changed\n"})
    night.restart().start(1)
    assert files_in(night.lane) == TREE | {"src/c.txt": "c\n"}


def test_a_file_committed_against_its_line_ending_rule_is_no_work(repo):
    repos.commit(repo.worktree, {"dos.txt": "a\r\n"})
    repos.commit(repo.worktree, {".gitattributes": "* text\n"})
    night = RealLane(repo)
    assert night.land({"new": ""}) == {"new": "A"}
    assert night.port.snapshot(1) == ""


def test_a_rows_turn_around_starts_few_processes(repo, monkeypatch):
    repos.commit(repo.worktree, {f"{repos.RUN_FOLDER}/queue.md": ""})
    night = RealLane(repo)
    started, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda *a, **k: started.append(a) or start(*a, **k)
    )
    night.land({"a.txt": "new\n"})
    assert 0 < len(started) <= 19


@posix_only
def test_amended_files_keep_their_modes(night):
    (night.lane / "a.txt").chmod(0o755)
    (night.lane / "link").symlink_to("a.txt")
    night.land()
    port, candidate = night.port, night.stage({"link": None})
    port.check_out(1, port.amend(candidate.commit, {"a.txt": b"new", "link": b"b.txt"}))
    assert os.access(night.lane / "a.txt", os.X_OK) and os.readlink(night.lane / "link") == "b.txt"
    link = {"link": port.read_file(candidate.base, "link")}
    port.check_out(1, port.amend("main", link, modes_from=candidate.base))
    assert os.readlink(night.lane / "link") == "a.txt"


@posix_only
def test_going_between_commits_swaps_files_and_folders_and_follows_no_link(night, tmp_path):
    old = night.port.tip()
    (night.lane / "a.txt").unlink()
    shutil.rmtree(night.lane / "src")
    new = night.stage({"a.txt/inner": "new\n", "src": "a file\n", "lib/c.txt": "c\n"}).commit
    write(outside := tmp_path / "outside", {"c.txt": "mine\n"})
    shutil.rmtree(night.lane / "lib")
    (night.lane / "lib").symlink_to(outside)
    night.port.check_out(1, old)
    assert files_in(night.lane) == TREE
    (night.lane / "lib").symlink_to(outside)
    night.port.check_out(1, new)
    assert git(night.lane, "status", "--porcelain") == ""
    assert (night.lane / "a.txt/inner").read_text() == "new\n"
    assert files_in(outside) == {"c.txt": "mine\n"}
