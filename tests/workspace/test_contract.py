"""What the watchdog may rely on, from the real workspace and from the simulator's alike."""

import shutil

import pytest

from awayrun.errors import WorkspaceError
from awayrun.git.workspace import GitWorkspace
from awayrun.ports import Candidate, Change, LandResult
from awaysim.fakes.trees import edited
from awaysim.fakes.workspace import MemoryWorkspace
from support import repos
from support.repos import BRANCH, DATE, RUN_FOLDER

QUEUE = f"{RUN_FOLDER}/queue.md"
VISIBLE = {".gitignore": "*.log\n", "a.txt": "a\n", "src/b.txt": "b\n"}  # What a lane holds.
TREE = VISIBLE | {QUEUE: "queue\n"}


class RealWorld:
    def __init__(self, root):
        self.repo = repo = repos.make_repo(root, TREE)
        self.worktree = str(repo.worktree)
        self.port = GitWorkspace(self.worktree, str(repo.run_dir), str(repo.scratch))

    def write(self, edits, lane=1):
        repos.write(self.port.lane_path(lane), edits)

    def lane_files(self, lane=1):
        return repos.files_in(self.port.lane_path(lane))

    def worktree_files(self):
        return repos.files_in(self.worktree)

    def commit_in_worktree(self, edits, message):
        return repos.commit(self.worktree, edits, message)

    def edit_worktree(self, edits):
        repos.write(self.worktree, edits)

    def switch_branch(self, branch):
        repos.git(self.worktree, "switch", "-c", branch)

    def delete_worktree(self):
        shutil.rmtree(self.worktree)
        repos.git(self.repo.main, "worktree", "prune")


class FakeWorld:
    def __init__(self, root):
        self.worktree = "/work"
        self.port = MemoryWorkspace("/work", f"/work/{RUN_FOLDER}", "/scratch", BRANCH, TREE)

    def write(self, edits, lane=1):
        files = self.port.lane_files(self.port.lane_path(lane))
        result = edited(files, edits)
        files.clear()
        files.update(result)

    def lane_files(self, lane=1):
        return dict(self.port.lane_files(self.port.lane_path(lane)))

    def __getattr__(self, outside_event):
        return getattr(self.port, outside_event)


@pytest.fixture(params=[RealWorld, FakeWorld], ids=["real", "fake"])
def world(request, tmp_path):
    return request.param(tmp_path)


@pytest.fixture
def port(world):
    open_lane(world, 1)
    return world.port


def open_lane(world, lane, bootstrap=None):
    world.port.create_lane(lane, world.port.tip())
    world.write(bootstrap or {}, lane)
    world.port.seal_lane(lane)
    world.port.start(lane)


def work_on(world, edits, lane=1):
    world.write(edits, lane)
    return world.port.snapshot(lane)


def staged(world, edits):
    return world.port.stage(1, work_on(world, edits), "Row")


def test_a_row_lands_as_one_commit(world, port):
    first, edits = port.tip(), {"a.txt": "new\n", "src/b.txt": None, "c/d.txt": "d\n"}
    candidate = port.stage(1, work_on(world, edits), "R1: do it\n\nBecause.")
    assert candidate.changes == (Change("M", "a.txt"), Change("A", "c/d.txt"), ("D", "src/b.txt"))
    assert (candidate.base, port.has_landed(candidate.commit)) == (first, False)
    assert port.land(candidate) == LandResult("landed")
    assert port.has_landed(candidate.commit)
    assert port.commits_since(first) == [(candidate.commit, "R1: do it")]
    assert world.worktree_files() == edited(TREE, edits)
    assert world.lane_files() == edited(VISIBLE, edits)
    assert (port.branch, port.refusal()) == (BRANCH, None)


def test_landing_again_changes_nothing(world, port):
    candidate = staged(world, {"a.txt": "new\n"})
    port.land(candidate)
    later = world.commit_in_worktree({"a.txt": "newer\n"}, "Mine")
    port.recover()
    assert port.land(candidate) == LandResult("landed")
    assert (port.tip(), world.worktree_files()["a.txt"]) == (later, "newer\n")


def test_no_change_is_no_work_and_no_commit(world, port):
    tip = port.tip()
    assert work_on(world, {"x.log": "ignored", QUEUE: "done!", f"{RUN_FOLDER}/new": ""}) == ""
    assert port.stage(1, "", "Row") == Candidate(tip, tip)
    assert world.lane_files() == VISIBLE
    assert (port.land(Candidate(tip, tip)), port.tip()) == (LandResult("landed"), tip)


def test_a_lane_counts_only_once_sealed(world):
    port = world.port
    with pytest.raises(WorkspaceError, match="no lane"):
        port.snapshot(1)
    port.create_lane(1, port.tip())
    world.write({"half-made": ""})
    assert not port.has_lane(1)
    open_lane(world, 1)
    assert (port.has_lane(1), port.has_lane(2), world.lane_files()) == (True, False, VISIBLE)


def test_kept_work_comes_back_on_a_newer_tip(world, port):
    ref = port.keep("R1", work_on(world, {"a.txt": "half\n", "new.txt": "new\n"}))
    assert ref == f"refs/away/{DATE}/R1"
    port.start(1)
    assert world.lane_files() == VISIBLE
    world.commit_in_worktree({"mine.txt": "mine\n"}, "Mine")
    assert port.start(1, ref) == ()
    assert world.lane_files() == VISIBLE | {
        "mine.txt": "mine\n",
        "a.txt": "half\n",
        "new.txt": "new\n",
    }
    assert staged(world, {}).changes == (("M", "a.txt"), ("A", "new.txt"))


def test_any_name_is_kept_apart(world, port):
    work = work_on(world, {"a.txt": "half\n"})
    names = ["a", "a/b", "a b", "a-b", "..", "", "-x", "x.lock", "行1", "行2", "@{1}", "n" * 300]
    refs = [port.keep(name, work) for name in names]
    assert len(set(refs)) == len(names)
    assert {port.read(ref, "a.*") for ref in refs} == {"half\n"}


def test_two_lanes_land_in_turn_on_the_merged_tree(world, port):
    open_lane(world, 2)
    work = work_on(world, {"src/b.txt": "two\n"}, lane=2)
    stale = port.stage(2, work, "Two")
    port.land(staged(world, {"a.txt": "one\n"}))
    assert port.land(stale) == LandResult("tip_moved")
    assert port.land(port.stage(2, work, "Two")) == LandResult("landed")
    both = {"a.txt": "one\n", "src/b.txt": "two\n"}
    assert (world.lane_files(2), world.worktree_files()) == (VISIBLE | both, TREE | both)


def test_a_conflict_goes_back_until_its_markers_are_gone(world, port):
    work = work_on(world, {"a.txt": "agent\n"})
    tip = world.commit_in_worktree({"a.txt": "operator\n"}, "Mine")
    assert port.stage(1, work, "Row") == Candidate(tip, tip, (), ("a.txt",))
    assert port.start(1, work) == ("a.txt",)
    assert world.lane_files()["a.txt"] == "<<<<<<< tip\noperator\n=======\nagent\n>>>>>>> work\n"
    assert staged(world, {}).conflicts == ("a.txt",)
    assert port.start(1, port.snapshot(1)) == ("a.txt",)
    assert staged(world, {"a.txt": "both\n"}).changes == (("M", "a.txt"),)


@pytest.mark.parametrize("edit", [{"a.txt": "mine\n"}, {"a.txt": None}, {"new.txt": "mine\n"}])
def test_an_overlap_changes_nothing(world, port, edit):
    candidate = staged(world, {"a.txt": "new\n", "new.txt": "new\n", "src/b.txt": "new\n"})
    world.edit_worktree(edit)
    assert port.land(candidate) == LandResult("overlap", tuple(edit))
    assert (port.tip(), world.worktree_files()) == (candidate.base, edited(TREE, edit))


def test_unrelated_edits_stay(world, port):
    world.edit_worktree({"src/b.txt": "mine\n"})
    assert port.land(staged(world, {"a.txt": "new\n"})) == LandResult("landed")
    assert world.worktree_files() == TREE | {"a.txt": "new\n", "src/b.txt": "mine\n"}


def test_ignored_paths_are_set_aside_for_the_check(world, port):
    rules = {".gitignore": "*.log\nsecret/\n"}
    ignored = {"src/x.log": "cache", "secret/answer": "42"}
    work = work_on(world, rules | ignored)
    assert port.stage(1, work, "Row").changes == (("M", ".gitignore"),)
    assert world.lane_files() == VISIBLE | rules
    port.start(1, work)
    assert world.lane_files() == VISIBLE | rules | ignored
    port.start(1)
    assert world.lane_files() == VISIBLE | {"src/x.log": "cache"}


def test_a_retry_can_ignore_what_the_first_try_left(world, port):
    port.start(1, work_on(world, {"junk/a": "junk"}))
    assert staged(world, {".gitignore": "junk/\n"}).changes == (("M", ".gitignore"),)


def test_what_a_check_leaves_is_never_work(world, port):
    work = work_on(world, {"a.txt": "new\n"})
    port.stage(1, work, "Row")
    assert work_on(world, {"coverage.xml": "", "src/b.txt": "formatted\n"}) == work
    port.stage(1, work, "Row")
    assert world.lane_files() == VISIBLE | {"a.txt": "new\n"}
    world.write({"coverage.xml": ""})
    port.start(1, work)
    assert staged(world, {}).changes == (("M", "a.txt"),)


def test_what_bootstrap_made_is_no_work_and_survives(world):
    port, first = world.port, world.port.tip()
    made = {"deps/lib": "lib", "deps/build.log": "log", "src/b.txt": "regenerated\n"}
    open_lane(world, 1, made)
    assert port.snapshot(1) == ""
    candidate = staged(world, {"deps/mine": "mine", "deps/cheat.log": ""})
    assert candidate.changes == (("A", "deps/mine"),)
    assert world.lane_files() == VISIBLE | made | {"deps/mine": "mine"}
    port.land(candidate)
    port.start(1)
    assert port.snapshot(1) == ""
    assert staged(world, {"src/b.txt": "by hand\n"}).changes == (("M", "src/b.txt"),)
    port.check_out(1, first)
    assert world.lane_files() == VISIBLE | made


def test_checks_and_agents_get_the_set_up_as_it_was_sealed(world):
    port, made = world.port, {"deps/a": "a", "deps/b": "b", "local.env": "key"}
    open_lane(world, 1, made)
    tampering = {"deps/a": "x", "local.env": None}
    candidate = staged(world, tampering)
    assert (candidate.changes, world.lane_files()) == ((), VISIBLE | made)
    world.write({"deps/b": "by a check"})
    port.check_out(1, candidate.commit)
    assert (world.lane_files(), port.altered_setup(1)) == (VISIBLE | made, list(tampering))
    for _ in ("after a check", "after an agent"):
        world.write(tampering)
        port.start(1)
        assert (world.lane_files(), port.altered_setup(1)) == (VISIBLE | made, [])


def test_an_interrupted_agent_keeps_its_set_up_until_its_work_is_checked(world):
    open_lane(world, 1, {"deps/a": "a"})
    edits = {"deps/a": "upgraded", "a.txt": "new\n"}
    world.port.start(1, work_on(world, edits))
    assert world.lane_files() == VISIBLE | edits
    staged(world, {})
    assert world.lane_files() == VISIBLE | edits | {"deps/a": "a"}


def test_a_later_set_up_starts_from_the_first_and_counts_once_it_is_sealed(world):
    port, first = world.port, {"deps/a": "a", "deps/b": "b"}
    open_lane(world, 1, first)
    port.check_out(1, port.tip())
    world.write({"deps/a": "patched", "deps/b": None, "deps/c": "c"})
    port.seal_lane_again(1)
    port.reset_setup(1)
    assert world.lane_files() == VISIBLE | first
    port.check_out(1, port.tip())
    assert world.lane_files() == VISIBLE | {"deps/a": "patched", "deps/c": "c"}
    port.reset_setup(1)
    port.seal_lane_again(1)
    port.start(1)
    assert world.lane_files() == VISIBLE | first


def test_an_amended_commit_can_be_read_and_checked_out(world, port):
    commit = staged(world, {"a.txt": "new\n", "added": "1"}).commit
    assert [port.read_file(commit, p) for p in ("a.txt", "src", "*")] == [b"new\n", None, None]
    assert port.amend(commit, {"a.txt": b"new\n", "absent": None}) == commit
    amended = port.amend(commit, {"a.txt": b"", "added": None, "c/d": b"d\n"})
    port.check_out(1, amended)
    assert world.lane_files() == VISIBLE | {"a.txt": "", "c/d": "d\n"}
    assert [path for _, path in port.changes(commit, amended)] == ["a.txt", "added", "c/d"]
    assert port.read_file(port.amend(commit, {"raw": b"\xff\0\r\n"}), "raw") == b"\xff\0\r\n"
    assert not port.has_landed(amended)


def test_changes_are_the_paths_that_differ_between_two_commits(world):
    first = world.port.tip()
    world.commit_in_worktree({"src/b.txt": None, "undone": ""}, "One")
    last = world.commit_in_worktree({"a.txt": "new\n", "c/d": "", "undone": None}, "Two")
    assert world.port.changes(first, last) == [("M", "a.txt"), ("A", "c/d"), ("D", "src/b.txt")]
    assert world.port.changes(last, last) == []


def test_a_second_set_up_keeps_its_new_files_but_not_its_edits(world):
    port, edit = world.port, {"a.txt": "needs more\n"}
    open_lane(world, 1, {"deps/old": "", "deps/older": ""})
    work = work_on(world, edit | {"agent.log": "mine"})
    port.stage(1, work, "Row")
    made = {"deps/new": "", "more/build.log": ""}
    world.write(made | {"deps/old": None, "deps/older": None, "a.txt": "x", "src/b.txt": None})
    port.seal_lane_again(1)
    assert world.lane_files() == VISIBLE | edit | made
    assert (port.set_aside(1), port.snapshot(1)) == (["agent.log"], work)
    port.start(1, work)
    assert world.lane_files() == VISIBLE | edit | made | {"agent.log": "mine"}
    assert staged(world, {"deps/old": "mine"}).changes == (("M", "a.txt"), ("A", "deps/old"))
    assert made.keys() < world.lane_files().keys()


def test_what_only_an_earlier_second_set_up_made_is_free_again(world, port):
    for edits in ({"one": ""}, {"one": None, "two": ""}):
        port.check_out(1, port.tip())
        world.write(edits)
        port.seal_lane_again(1)
    port.start(1)
    assert staged(world, {"one": "mine", "two": "mine"}).changes == (("A", "one"),)
    assert world.lane_files() == VISIBLE | {"one": "mine", "two": ""}


def test_an_agents_files_are_never_sealed_as_the_set_ups(world, port):
    world.write({"new.txt": ""})
    for call in (port.reset_setup, port.seal_lane_again):
        with pytest.raises(WorkspaceError, match="an agent's files"):
            call(1)
    assert staged(world, {}).changes == (("A", "new.txt"),)


def test_the_ignored_files_that_a_check_does_not_see_are_listed(world, port):
    assert port.set_aside(1) == []
    staged(world, {"src/out.log": "x", "new.txt": "x"})
    assert port.set_aside(1) == ["src/out.log"]


def test_records_are_committed_alone_and_once(world, port):
    first = port.tip()
    world.edit_worktree({QUEUE: "done\n", "a.txt": "mine\n", "proposals/p.md": "p\n"})
    port.commit_records([], "Records")
    assert port.commits_since(first) == []
    port.commit_records(["proposals", "absent.md"], "Proposals")
    tip = port.tip()
    port.commit_records(["proposals"], "Again")
    assert port.commits_since(first) == [(tip, "Proposals")]
    assert [port.read(tip, name) for name in (QUEUE, "a.txt", "*/p.md", "none")] == [
        "done\n",
        "a\n",
        "p\n",
        None,
    ]


def test_revert_undoes_commits_outside_the_run_folder(world):
    one = world.commit_in_worktree({"a.txt": "1\n", "new": "", QUEUE: "done\n"}, "One")
    two = world.commit_in_worktree({"a.txt": "2\n"}, "Two")
    world.commit_in_worktree({"src/b.txt": "other\n"}, "Other")
    assert world.port.revert([one], "Undo").conflicts == ("a.txt",)
    assert world.port.land(world.port.revert([one, two], "Undo")) == LandResult("landed")
    assert world.worktree_files() == TREE | {QUEUE: "done\n", "src/b.txt": "other\n"}


def test_diff_is_cut_at_its_limit(world, port):
    work = work_on(world, {"a.txt": "é" * 500 + "\n"})
    assert "-a\n+éé" in port.diff(work, 10_000)
    assert [len(port.diff(work, limit).encode()) <= limit for limit in (200, 201)] == [True] * 2


@pytest.mark.parametrize(("branch", "wanted"), [("fix", "away/<date>"), ("away/other", BRANCH)])
def test_nothing_lands_off_the_branch(world, port, branch, wanted):
    candidate = staged(world, {"a.txt": "new\n"})
    world.switch_branch(branch)
    assert port.refusal() == f"{world.worktree} is on '{branch}', not {wanted}"
    with pytest.raises(WorkspaceError, match="is on"):
        port.land(candidate)
    with pytest.raises(WorkspaceError, match="is on"):
        port.commit_records([], "Records")
    assert (port.tip(), world.worktree_files()) == (candidate.base, TREE)


def test_work_is_kept_after_the_worktree_has_gone(world, port):
    world.delete_worktree()
    assert port.refusal() == f"WORKTREE {world.worktree} missing"
    assert port.read(port.keep("R1", work_on(world, {"a.txt": "new\n"})), "a.txt") == "new\n"
