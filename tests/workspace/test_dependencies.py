"""What set-up installs belongs to the lane alone, and costs a row nothing."""

import os
import shutil

import pytest

from awayrun.git.command import Git
from awayrun.git.lane import LISTED_ENTRIES_MAX
from support.real_lane import RealLane
from support.real_processes import posix_only
from support.repos import files_in, write


@posix_only
@pytest.mark.parametrize("is_second_set_up", [False, True])
def test_an_edit_to_a_hard_linked_file_stays_in_the_lane(repo, tmp_path, is_second_set_up):
    cache, cached = tmp_path / "cache", {"pkg/deep/run": "cached", "pkg/other": "cached"}
    write(cache, cached)
    (cache / "pkg/deep/run").chmod(0o751)
    os.utime(cache / "pkg/deep/run", (1000, 1000))
    os.link(cache / "pkg/other", tmp_path / "the users own")

    def install(lane):
        shutil.copytree(cache, lane / "node_modules", copy_function=os.link)
        (lane / "node_modules/pkg/deep").chmod(0o555)
        (lane / "node_modules/outside").symlink_to(cache)

    night = RealLane(repo) if is_second_set_up else RealLane(repo, install)
    if is_second_set_up:
        night.stage()
        install(night.lane)
        night.port.seal_lane_again(1)
    run = night.lane / "node_modules/pkg/deep/run"
    found = run.stat()
    assert (run.read_text(), found.st_mode & 0o777, found.st_mtime) == ("cached", 0o751, 1000)
    assert (os.listdir(run.parent), run.parent.stat().st_mode & 0o777) == (["run"], 0o555)
    write(night.lane / "node_modules", dict.fromkeys(cached, "edited"))
    assert files_in(cache) == cached
    assert (cache / "pkg/other").samefile(tmp_path / "the users own")


def test_git_never_lists_the_inside_of_a_large_folder_that_nothing_ignores(repo, monkeypatch):
    made = {f"deps/{number}": "" for number in range(LISTED_ENTRIES_MAX + 1)}
    night = RealLane(repo, lambda lane: write(lane, made))
    listed, fields = [], Git.fields
    monkeypatch.setattr(Git, "fields", lambda *a: listed.extend(fields(*a)) or fields(*a))
    assert night.land({"new.txt": ""}) == {"new.txt": "A"}
    assert "? new.txt" in listed
    assert "? deps/0" not in listed


@pytest.mark.parametrize(
    ("installed", "added"),
    [
        ("node_modules/a/index.js", "node_modules/.cache/a.json"),
        ("src/node_modules/a/index.js", "src/node_modules/.vite/a.js"),
        (".venv/lib/a.py", ".venv/lib/__pycache__/a.pyc"),
        ("env/pyvenv.cfg", "env/lib/a-2.dist-info/RECORD"),
    ],
)
def test_what_tools_add_to_a_small_installation_stays_and_is_no_work(repo, installed, added):
    night = RealLane(repo, lambda lane: write(lane, {installed: ""}))
    assert night.stage({added: ""}).changes == ()
    assert {installed, added} < files_in(night.lane).keys()


def test_an_emptied_cache_inside_an_installation_is_no_damage(repo):
    caches = {f"node_modules/.cache/{number}": "" for number in range(LISTED_ENTRIES_MAX)}
    night = RealLane(repo, lambda lane: write(lane, caches | {"node_modules/a/index.js": ""}))
    shutil.rmtree(night.lane / "node_modules/.cache")
    assert not night.port.is_damaged(1)
    shutil.rmtree(night.lane / "node_modules")
    assert night.port.is_damaged(1)
