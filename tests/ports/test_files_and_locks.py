import pytest

from awayrun.system import files


def test_what_is_missing_reads_as_nothing(side):
    path = f"{side.root}/no/such"
    side.files.remove(path)
    assert side.files.read(path) is None
    assert side.files.modified_at(path) is None
    assert side.files.names(path) == []
    assert side.files.free_bytes(path) > 0


def test_write_replaces_and_append_adds_and_both_make_folders(side):
    written, appended = f"{side.root}/a/b/written", f"{side.root}/c/d/appended"
    for data in (b"a long first text", b"second"):
        side.files.write(written, data)
        side.files.append(appended, data)
    side.files.append(written, b"!")
    assert side.files.read(written) == b"second!"
    assert side.files.read(appended) == b"a long first textsecond"
    assert type(side.files.read(appended)) is bytes


@pytest.mark.parametrize(
    ("offset", "limit", "part"),
    [
        (2, -1, b"23456"),
        (2, 3, b"234"),
        (-2, -1, b"56"),
        (-99, 2, b"01"),
        (99, -1, b""),
        (0, 0, b""),
    ],
)
def test_read_takes_a_part(side, offset, limit, part):
    side.files.write(f"{side.root}/file", b"0123456")
    assert side.files.read(f"{side.root}/file", offset, limit) == part


def test_an_empty_file_exists_until_it_is_removed(side):
    path = f"{side.root}/STOP"
    side.files.write(path, b"")
    assert side.files.read(path) == b""
    assert side.files.modified_at(path) == pytest.approx(side.clock.now(), abs=60)
    side.files.remove(path)
    assert side.files.names(side.root) == []


def test_a_folder_is_made_once_and_removed_whole(side):
    folder = f"{side.root}/deep/queue.lock"
    assert side.files.make_folder(folder)
    assert not side.files.make_folder(folder)
    assert side.files.modified_at(folder) is not None
    for name in ("z", "inner/file", "a"):
        side.files.write(f"{folder}/{name}", b"x")
    assert side.files.names(folder) == ["a", "inner", "z"]
    side.files.remove(folder)
    assert side.files.read(f"{folder}/inner/file") is None
    assert side.files.make_folder(folder)


def test_files_and_folders_do_not_stand_in_for_each_other(side):
    side.files.write(f"{side.root}/folder/file", b"x")
    assert not side.files.make_folder(f"{side.root}/folder/file")
    for path in ("folder", "folder/file/below"):
        with pytest.raises(OSError):
            side.files.append(f"{side.root}/{path}", b"x")
    assert side.files.read(f"{side.root}/folder/file/below") is None


def test_a_lock_has_one_holder_until_it_is_released(side):
    path = f"{side.root}/deep/lock"
    assert not side.other_locks.is_held(path)
    assert side.locks.try_hold(path)
    assert side.locks.try_hold(path)
    side.other_locks.release(path)
    assert side.other_locks.is_held(path)
    assert not side.other_locks.try_hold(path)
    side.locks.release(path)
    assert side.other_locks.try_hold(path)
    side.other_locks.release(path)


def test_exclusive_holds_for_its_block_even_one_that_fails(side, monkeypatch):
    monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0.01)
    path = f"{side.root}/lock"
    with pytest.raises(TimeoutError), side.locks.exclusive(path):
        assert side.other_locks.is_held(path)
        with side.other_locks.exclusive(path):
            pytest.fail("two holders")
    assert not side.other_locks.is_held(path)
