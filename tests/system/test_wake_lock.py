import pytest

from awayrun.system.wake_lock import keep_awake, try_wake_lock
from support.programs import shell_program
from support.real_processes import linux_only

pytestmark = linux_only


@pytest.fixture
def inhibit(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda body: shell_program(tmp_path / "systemd-inhibit", body)


def test_the_lock_is_held_until_the_block_ends(inhibit, tmp_path):
    released = tmp_path / "released"
    inhibit(f'shift 3; "$@"; : > "{released}"')
    with keep_awake() as lock:
        assert str(lock) == "held (systemd-inhibit)"
        assert not released.exists()
    assert released.exists()


def test_a_refusal_is_reported(inhibit):
    inhibit("echo 'Access denied' >&2; exit 1")
    assert try_wake_lock() == (False, "systemd-inhibit: Access denied")


def test_a_desktop_that_grants_nothing_is_not_called_held(inhibit, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "")
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    assert try_wake_lock() == (
        False,
        "the desktop granted no wake lock; systemd-inhibit is not installed",
    )
