"""What only the real files do. tests/ports has what they share with the fake ones."""

import os
import stat
import sys
import time

import pytest

from awayrun.system import files as files_module
from awayrun.system.files import SystemFiles
from support.real_processes import posix_only

files = SystemFiles()


def test_free_bytes_works_before_the_folder_exists(fs):
    fs.set_disk_usage(1000)
    assert files.free_bytes("/not/yet") == 1000


@posix_only
def test_write_keeps_the_mode_and_the_link(fs):
    fs.create_file("/real/queue", contents="old", st_mode=stat.S_IFREG | 0o640)
    fs.create_symlink("/link", "/real/queue")
    files.write("/link", b"new")
    assert os.path.islink("/link")
    assert files.read("/real/queue") == b"new"
    assert stat.S_IMODE(os.stat("/real/queue").st_mode) == 0o640


@posix_only
def test_a_full_disk_keeps_the_old_file(fs):
    files.write("/run/queue", b"old")
    fs.set_disk_usage(10)
    with pytest.raises(OSError, match="No space"):
        files.write("/run/queue", b"x" * 100)
    assert files.read("/run/queue") == b"old"
    assert os.listdir("/run") == ["queue"]


@posix_only
def test_remove_takes_read_only_folders_and_follows_no_link(fs):
    fs.create_file("/kept/file")
    fs.create_file("/lane/cache/module")
    fs.create_symlink("/lane/link", "/kept")
    os.chmod("/lane/cache", 0o555)
    files.remove("/lane")
    assert not os.path.exists("/lane")
    assert files.names("/kept") == ["file"]


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write(str(tmp_path / "pipe"), b"report")
        assert reader.read() == b"report"


def test_a_refused_replace_is_tried_again(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, os.replace

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(files_module, "RETRIES_REFUSALS", True)
    monkeypatch.setattr(os, "replace", refusing)
    files.write(str(tmp_path / "queue"), b"new")
    assert (tmp_path / "queue").read_bytes() == b"new"


def test_a_killed_write_keeps_the_file_and_the_next_leaves_no_draft(nursery, tmp_path):
    queue = tmp_path / "run/queue"
    files.write(str(queue), b"old")
    writer = nursery.script(
        "import os, sys; from awayrun.system.files import SystemFiles\n"
        "os.fsync = lambda _: (print('writing'), input())\n"
        "SystemFiles().write(sys.argv[1], b'long and never finished')",
        queue,
    )
    writer.stdout.readline()
    writer.kill()
    writer.wait()
    assert queue.read_bytes() == b"old"
    assert files.names(str(queue.parent)) == ["queue"]
    files.write(str(queue), b"new")
    assert queue.read_bytes() == b"new"
    assert os.listdir(queue.parent) == ["queue"]


def test_writers_at_once_never_mix(nursery, tmp_path):
    path = str(tmp_path / "run/state")
    files.write(path, b"a" * 50_000)
    code = (
        "import sys; from awayrun.system.files import SystemFiles\n"
        "for _ in range(30): SystemFiles().write(sys.argv[1], sys.argv[2].encode() * 50_000)"
    )
    writers = [nursery.script(code, path, letter) for letter in "abc"]
    while any(writer.poll() is None for writer in writers):
        assert files.read(path) in {letter * 50_000 for letter in (b"a", b"b", b"c")}
        if sys.platform == "win32":
            time.sleep(0.02)  # A reader that never lets go would starve them.
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert os.listdir(tmp_path / "run") == ["state"]
