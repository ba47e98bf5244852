"""Many real guards on one state file."""

import random
import sys
from collections import Counter

import pytest

from awayrun.guard.jobs import CALLS
from support.guarding import LIMIT, NOON, RESET
from support.polling import eventually
from support.real_processes import posix_only

GUARDS = 50
VICTIMS = 12
DYING_GUARD = """
import os
from awayrun.guard.main import main
from awayrun.system.notify.notifier import SystemNotifier
send = SystemNotifier.send
SystemNotifier.send = lambda *message: ({sends} and send(*message), os.kill(os.getpid(), 9))
main()
"""

pytestmark = posix_only


def release_and_kill_some(rig, output, seed, **options):
    """All claudes end together, and guards are killed while the others write. Returns survivors."""
    rig.script("real", f'echo >>~/calls; read _; echo "{output}"; exit 1')
    guards = [rig.start("-p", "hi", now=NOON, **options) for _ in range(GUARDS)]
    try:
        eventually(lambda: len(rig.calls()) == GUARDS)
    finally:
        for guard in guards:
            guard.stdin.close()
    eventually(rig.state_file.exists)
    for victim in random.Random(seed).sample(guards, VICTIMS):
        assert rig.state()["version"] == 1  # The file is whole at any moment.
        victim.kill()
    for guard in guards:
        with guard:
            assert b"claude-quota-guard:" not in guard.stderr.read()
    exit_codes = Counter(guard.returncode for guard in guards)
    assert set(exit_codes) <= {1, -9}
    return exit_codes[1]


def test_fifty_guards_meet_a_limit_and_one_notification_is_sent(rig):
    rig.notify_script()
    survivors = release_and_kill_some(rig, LIMIT, seed=1)
    assert rig.state()["open_until"] == RESET
    assert survivors <= len(rig.jobs.events(CALLS)) <= GUARDS
    assert len(rig.notices()) == 1


def test_fifty_guards_lose_no_update(rig):
    patient = {"CLAUDE_GUARD_FAILURE_THRESHOLD": "1000"}
    survivors = release_and_kill_some(rig, "API Error: 529 Overloaded", seed=2, env=patient)
    assert survivors <= len(rig.jobs.events(CALLS)) <= len(rig.state()["consecutive_failures"])


@pytest.mark.parametrize("sends", [False, True])
def test_a_guard_killed_around_its_notification_neither_loses_nor_doubles_it(rig, sends):
    rig.notify_script()
    rig.answer(LIMIT, 1)
    code = DYING_GUARD.format(sends=sends)
    assert rig.run("-c", code, "-p", program=sys.executable, now=NOON).returncode == -9
    assert len(rig.notices()) == sends
    assert rig.run("-p", now=NOON).returncode == 75
    assert (len(rig.notices()), "untold" in rig.state()) == (1, False)
