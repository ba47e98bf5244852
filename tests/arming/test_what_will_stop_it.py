import time
from types import SimpleNamespace

import psutil
import pytest

from awayrun.arming.preflight import login_notes
from awayrun.system.wake_lock import power_notes


@pytest.mark.parametrize(
    ("battery", "words"),
    [
        (None, []),
        (SimpleNamespace(percent=100, secsleft=-2, power_plugged=True), ["lid"]),
        (SimpleNamespace(percent=54.2, secsleft=7200, power_plugged=False), ["lid", "54%, 2 h"]),
        (SimpleNamespace(percent=54.2, secsleft=-1, power_plugged=False), ["lid", "(54%)"]),
    ],
)
def test_a_laptop_is_told_of_its_lid_and_battery(monkeypatch, battery, words):
    monkeypatch.setattr(psutil, "sensors_battery", lambda: battery)
    assert all(word in note for word, note in zip(words, power_notes(), strict=True))


@pytest.mark.parametrize(("hours", "is_noted"), [(None, False), (3, True), (9, False)])
def test_a_login_that_expires_before_the_hard_stop_is_noted(hours, is_noted):
    login = SimpleNamespace(expires_at=hours and time.time() + hours * 3600)
    notes = login_notes("claude", login, time.time() + 8 * 3600)
    assert ("claude auth login" in "".join(notes)) == is_noted
