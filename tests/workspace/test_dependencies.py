"""What set-up installs belongs to the lane alone, and is restored before each use."""

import os
import shutil
import subprocess

import pytest

from awayrun.git import pristine
from awayrun.git.command import Git
from awayrun.git.lane import LISTED_ENTRIES_MAX
from support.real_lane import TREE, RealLane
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
    assert "new.txt" in listed
    assert "deps/0" not in listed


@pytest.mark.parametrize(
    ("installed", "added"),
    [
        ("node_modules/a/index.js", "node_modules/.cache/a.json"),
        ("src/node_modules/a/index.js", "src/node_modules/.vite/a.js"),
        (".venv/lib/a.py", ".venv/lib/__pycache__/a.pyc"),
        ("env/pyvenv.cfg", "env/lib/a-2.dist-info/RECORD"),
    ],
)
def test_what_tools_add_to_a_small_installation_is_removed_and_is_no_work(repo, installed, added):
    night = RealLane(repo, lambda lane: write(lane, {installed: ""}))
    assert night.stage({added: ""}).changes == ()
    assert files_in(night.lane) == TREE | {installed: ""}


def install(lane):
    for top in (lane / "node_modules", lane.with_suffix(".venv")):
        write(top, {"pkg/index.js": "right", "pkg/lib/run": "run"})
        (top / "pkg/lib/run").chmod(0o755)
        (top / "empty").mkdir()
        (top / ".bin").mkdir()
        (top / ".bin/run").symlink_to("../pkg/lib/run")


def listing(top):
    """Return the mode of each path, with a link's target or a file's content and time."""
    found = {}
    for path in [top, *top.rglob("*")]:
        status, is_link = path.lstat(), path.is_symlink()
        content = path.readlink() if is_link else path.is_file() and path.read_text()
        found[path] = status.st_mode, content, is_link or status.st_mtime_ns
    return found


@posix_only
@pytest.mark.parametrize("folder", ["1/node_modules", "1.venv"])
def test_every_kind_of_tampering_is_undone(repo, tmp_path, folder):
    night = RealLane(repo, install)
    top, outside = night.lane.parent / folder, tmp_path / "outside"
    write(outside, {"index.js": "outside", "other": ""})
    sealed, untouched = listing(top), listing(outside)
    for tampering in (
        "cp -p pkg/index.js ../t; printf wrong > pkg/index.js; touch -r ../t pkg/index.js; rm ../t",
        "touch evil.pth pkg/lib/sitecustomize.py; mkdir pkg/__pycache__; touch pkg/__pycache__/a",
        "ln -sf /bin/true .bin/run",
        "chmod -x pkg/lib/run; rmdir empty; mkfifo pkg/pipe",
        "echo wrong > pkg/lib/run; touch pkg/lib/new; chmod 0 pkg/lib",
        "mv pkg/lib swap; mv empty pkg/lib; mv swap empty",
        "rm pkg/index.js; mkdir pkg/index.js; rm -r pkg/lib; touch pkg/lib",
        f"rm -r pkg; ln -s {outside} pkg",
        f"ln -sf {outside}/index.js pkg/index.js",
        f"rm -r {top}; ln -s {outside} {top}",
        f"rm -r {top}",
    ):
        subprocess.run(["sh", "-ec", tampering], cwd=top, check=True)
        assert night.stage().changes == ()
        assert (listing(top), listing(outside)) == (sealed, untouched), tampering
        night.restart().start(1)


@posix_only
def test_only_what_differs_is_copied(repo, monkeypatch):
    night, copied, copy_file = RealLane(repo, install), [], pristine.copy_file
    monkeypatch.setattr(pristine, "copy_file", lambda *a: copied.append(a) or copy_file(*a))
    night.stage({"../1.venv/pkg/index.js": "wrong", "node_modules/pkg/added": ""})
    assert night.restart().altered_setup(1) == ["../1.venv/pkg/index.js"]
    night.port.reset_setup(1)
    write(night.lane, {"node_modules/new": ""})
    night.port.seal_lane_again(1)
    night.restart().start(1)
    assert len(copied) == 2


def test_an_environment_that_an_agent_makes_beside_the_lane_is_removed(night):
    night.stage({"../1.venv/bin/python": ""})
    assert not night.lane.with_suffix(".venv").exists()


def test_a_lane_has_caches_of_its_own_that_are_restored_with_its_set_up(repo):
    mirrors, own = repo.scratch / "caches/mirrors", repo.scratch / "caches/lane-1"
    write(mirrors, mirrored := {"go/a.go": "right"})
    night = RealLane(repo)
    write(own, {"go/a.go": "wrong", "go/planted.go": ""})
    night.stage()
    assert (files_in(own), night.port.altered_setup(1)) == (mirrored, [])
    write(own, downloaded := {"go/new.go": ""})
    night.port.seal_lane_again(1)
    night.port.start(1)
    assert (files_in(own), files_in(mirrors)) == (mirrored | downloaded, mirrored)


def test_a_lane_with_no_pristine_copy_gives_up_its_work_but_must_be_made_again(repo):
    night = RealLane(repo, lambda lane: write(lane, {"deps/a": ""}))
    shutil.rmtree(night.lane.with_suffix(".private") / "pristine")  # Release 0.1.0 kept none.
    assert not night.restart().has_lane(1)
    assert night.stage({"new.txt": ""}).changes == (("A", "new.txt"),)
    night.port.reset_setup(1)
    night.port.seal_lane_again(1)
    assert (night.port.has_lane(1), (night.lane / "deps/a").exists()) == (False, True)
