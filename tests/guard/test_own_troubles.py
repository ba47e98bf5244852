"""A broken notifier, setting or state file is reported, and the call goes on."""

from support.guarding import GUARD, LIMIT, NOON
from support.polling import eventually
from support.real_processes import posix_only


@posix_only
def test_a_notifier_that_hangs_does_not_hold_the_call(rig):
    rig.notify_script("until [ -e ~/go ]; do sleep 0.01; done")
    rig.answer(LIMIT, 1)
    ended = rig.run("-p", "hi", now=NOON)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, f"{LIMIT}\n", "")
    assert not (rig.home / "notices").exists()
    (rig.home / "go").touch()
    [notice] = rig.notices()
    assert notice.startswith("alerts|🚨 claude-quota-guard circuit OPEN (reason=quota-message)")
    assert all(part in notice for part in (LIMIT, "2027-01-14 15:00 UTC", "3.0 h", "--reset"))


@posix_only
def test_a_dead_notifier_is_reported_and_a_later_call_delivers(rig):
    rig.notify_script("exit 3")
    rig.hit_limit()
    eventually(lambda: "exited with 3" in rig.run("-p", now=NOON).stderr)
    rig.notify_script()
    rig.run("--reset", now=NOON)
    eventually(lambda: rig.run("-p", now=NOON) and not rig.outbox.messages())
    assert ["OPEN" in notice for notice in rig.notices()] == [True, False]


def test_mistyped_settings_are_reported_and_take_their_defaults(rig):
    rig.answer("You've hit your limit", 1)
    typos = {"CLAUDE_GUARD_COOLDOWN_SECONDS": "6h", "CLAUDE_GUARD_FAILURE_THRESHOLD": "-1"}
    ended = rig.run("-p", now=NOON, env=typos)
    assert ended.returncode == 1
    assert all(f"ignoring {name}={value!r}" in ended.stderr for name, value in typos.items())
    assert rig.state()["open_until"] == NOON + 21600


def test_corrupt_state_is_reported_and_kept(rig):
    rig.state_file.write_text('{"open_until": 17')
    assert "unreadable" in rig.run("--status").stderr
    ended = rig.run("-p", "hi")
    assert (ended.returncode, ended.stdout, "corrupt" in ended.stderr) == (0, "OK\n", True)
    assert rig.state_file.with_suffix(".json.corrupt").read_text() == '{"open_until": 17'
    assert rig.state()["last_success"]


def test_state_that_cannot_be_written_changes_nothing_for_the_caller(rig):
    rig.state_file.parent.rmdir()
    rig.state_file.parent.touch()
    rig.answer(LIMIT, 1)
    for prefix in ((), ("--job", "a", "--", GUARD)):
        ended = rig.run(*prefix, "-p", "hi")
        assert (ended.returncode, ended.stdout) == (1, f"{LIMIT}\n")
        assert "cannot use its records" in ended.stderr and "Traceback" not in ended.stderr


def test_with_no_channel_an_opening_is_printed_and_kept(rig):
    rig.answer(LIMIT, 1)
    stderr = rig.run("-p", "hi", now=NOON).stderr
    assert "circuit OPEN" in stderr and "no notification channel is set up" in stderr
    assert len(rig.titles()) == 1
