"""Submodules, nested repositories and large files."""

import shutil

import pytest

from support import repos
from support.real_lane import RealLane
from support.repos import files_in, git, write

PATCH = "vendor-lib.cannot-land.patch"
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def repo(tmp_path):
    """vendor/lib, which has the submodule deep. Their upstreams are out of reach."""
    deep = repos.make_checkout(tmp_path / "upstream/deep", {"deep.txt": "deep\n"})
    lib = repos.make_checkout(tmp_path / "upstream/lib", {"lib.txt": "lib\n"})
    main = repos.make_checkout(tmp_path / "project", {".gitignore": "*.pyc\n"})
    for outer, inner, path in ((lib, deep, "deep"), (main, lib, "vendor/lib")):
        git(outer, *LOCAL, "submodule", "add", str(inner), path)
        repos.commit(outer, {})
    git(main, *LOCAL, "submodule", "update", "--init", "--recursive")
    deep.parent.rename(tmp_path / "offline")
    return repos.add_worktree(main)


def test_submodules_are_filled_and_what_is_done_in_them_is_kept_not_landed(repo):
    night = RealLane(repo)
    lib = night.lane / "vendor/lib"
    assert (lib / "deep/deep.txt").read_text() == "deep\n"
    assert git(night.lane, "status", "--porcelain") == ""
    assert night.land({"a.txt": "a", "vendor/lib/litter.pyc": ""}) == {"a.txt": "A"}

    repos.commit(lib, {"lib.txt": "patched\n"})
    assert night.stage({"b.txt": "b", "vendor/lib/new.txt": "new\n"}).conflicts == (PATCH,)
    assert night.port.start(1, night.port.snapshot(1)) == (PATCH,)
    git(repo.main / "vendor/lib", "apply", str(night.lane / PATCH))
    assert {"patched\n", "new\n"} < set(files_in(repo.main / "vendor/lib").values())
    assert night.land({PATCH: None}) == {"b.txt": "A"}
    assert (lib / "lib.txt").read_text() == "lib\n"

    git(night.lane, "rm", "--force", "vendor/lib")
    assert night.land() == {".gitmodules": "M", "vendor/lib": "D"}
    assert (lib.exists(), night.operators_status()) == (False, [])


def test_work_in_a_submodule_that_the_operator_lacks_is_kept(tmp_path):
    main = repos.make_checkout(tmp_path / "project", {"a.txt": ""})
    git(main, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    repos.commit(main, {})
    night = RealLane(repos.add_worktree(main))
    assert night.port.snapshot(1) == ""
    assert night.stage({"vendor/lib/new.txt": "new\n"}).conflicts == (PATCH,)
    assert "+new" in night.port.read(night.port.snapshot(1), PATCH)


def test_a_nested_repository_lands_as_files_and_its_history_is_shelved(tmp_path):
    night = RealLane(repos.make_repo(tmp_path, {".gitignore": "*.pyc\n", "tool": "a file"}))
    (night.lane / "tool").unlink()
    repos.make_checkout(night.lane / "tool", {"main.py": "main", "main.pyc": ""})
    repos.make_checkout(night.lane / "tool/inner", {"inner.py": "inner"})
    assert night.land() == {"tool": "D", "tool/main.py": "A", "tool/inner/inner.py": "A"}
    assert not (night.lane / "tool/.git").exists()
    assert git(night.repo.scratch / "nested-git/1/tool", "log", "--format=%s") == "Start"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_are_in_the_lane_and_land_as_pointers(tmp_path):
    main = repos.make_checkout(tmp_path / "project", {".gitattributes": "*.bin filter=lfs -text\n"})
    git(main, "lfs", "install", "--local", "--skip-repo")
    repos.commit(main, {"old.bin": "old", "unfetched.bin": "unfetched"})
    repo = repos.add_worktree(main)
    for stored in (main / ".git/lfs/objects").glob("*/*/*"):
        if stored.read_text() == "unfetched":
            stored.unlink()
    night = RealLane(repo)
    assert files_in(night.lane)["old.bin"] == "old"
    assert files_in(night.lane)["unfetched.bin"].startswith("version ")
    write(night.lane, {"new.bin": "new"})
    assert git(night.lane, "status", "--porcelain") == "?? new.bin"
    assert night.land() == {"new.bin": "A"}
    assert night.port.read(night.port.tip(), "new.bin").startswith("version ")
    assert files_in(repo.worktree)["new.bin"] == "new"
