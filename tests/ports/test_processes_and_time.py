import sys
import uuid

import pytest

from support.real_processes import posix_only

LONG = "sleep 600"
# On Windows a child comes with a console host, and in a virtual environment with a launcher.
ONE_TREE = (1, 2, 3) if sys.platform == "win32" else (1,)


def test_sleep_moves_both_clocks(side):
    now, elapsed = side.clock.now(), side.clock.elapsed()
    side.clock.sleep(0.05)
    assert side.clock.now() > now
    assert side.clock.elapsed() > elapsed


def test_a_deadline_that_was_waited_for_has_passed(side):
    deadline = side.clock.now() + 0.03
    side.waiter.wait(deadline - side.clock.now(), [], [])
    assert side.clock.now() >= deadline


def test_a_child_leaves_its_output_and_exit_code(side):
    side.files.write(f"{side.root}/child.out", b"stale")
    assert side.finish(side.spawn("echo one && echo two && false && echo three")) == 1
    assert side.files.read(f"{side.root}/child.out") == b"one\ntwo\n"


@posix_only
@pytest.mark.parametrize(("force", "code"), [("terminate", -15), ("kill", -9)])
def test_a_signal_ends_a_child_once(side, force, code):
    child = side.spawn(LONG)
    assert child.is_running()
    assert child.exit_code is None
    child.signal(force)
    assert side.finish(child) == code
    child.signal("kill")
    assert child.exit_code == code


@pytest.mark.parametrize("missing", ["argv", "cwd", "stdin"])
def test_spawn_fails_for_what_is_missing(side, missing):
    nothing = f"{side.root}/nothing"
    with pytest.raises(OSError):
        side.spawn(**{"argv": "true", missing: [nothing] if missing == "argv" else nothing})
    assert side.processes.find(nothing) is None


def test_another_process_adopts_only_a_running_child_and_learns_no_exit_code(side):
    child = side.spawn(LONG)
    adopted = side.other_processes.adopt(child.identity)
    assert (adopted.identity, adopted.is_running()) == (child.identity, True)
    adopted.signal("kill")
    side.finish(child)
    assert (adopted.is_running(), adopted.exit_code) == (False, None)
    assert side.other_processes.adopt(child.identity) is None
    assert side.other_processes.adopt("nonsense") is None


def test_sweep_ends_what_has_the_prefix_and_is_not_spared(side):
    children = [side.spawn(LONG, name) for name in ("a/1", "a/2", "b/1")]
    assert side.processes.kill_tree(f"{side.prefix}a/", spare=[f"{side.prefix}a/2"]) in ONE_TREE
    assert [child.is_running() for child in children] == [False, True, True]
    with pytest.raises(ValueError, match="empty prefix"):
        side.processes.kill_tree("")


def test_session_ids_are_fresh_uuids(side):
    ids = {side.processes.new_session_id(), side.other_processes.new_session_id()}
    assert [uuid.UUID(each).version for each in ids] == [4, 4]


def test_wait_returns_for_the_first_child_that_ends(side):
    slow, quick = side.spawn(LONG, "slow"), side.spawn("true", "quick")
    side.waiter.wait(900, [slow, quick], [])
    assert (slow.is_running(), quick.is_running()) == (True, False)


@pytest.mark.parametrize("change", ["appear", "grow", "go"])
def test_wait_returns_for_a_change_made_since_the_last_wait(side, change):
    path, child = f"{side.root}/watched", side.spawn(LONG)
    if change != "appear":
        side.files.write(path, b"x")
    side.waiter.wait(0, [], [path])
    if change == "go":
        side.files.remove(path)
    else:
        side.files.append(path, b"y")
    side.waiter.wait(900, [child], [path])
    assert child.is_running()


def test_wait_returns_for_a_shutdown(side):
    child = side.spawn(LONG)
    assert not side.waiter.shutting_down
    side.ask_to_shut_down()
    side.waiter.wait(900, [child], [])
    assert side.waiter.shutting_down
    assert child.is_running()
