"""What the operator is told of the breaker."""

from datetime import UTC

import pytest

from awayrun.account.breaker import Hold, Transition, notice, silence_notice
from support.records import HOUR, T


@pytest.mark.parametrize(
    ("kind", "scope", "cause", "remedy"),
    [
        ("limit", "all", "usage limit", "away health --recover"),
        ("limit", "opus", "opus limit", "away health --recover"),
        ("outage", "all", "repeated failures", "away health --recover"),
        ("auth", "all", "login failure (cron)", "claude auth login"),
        ("billing", "all", "billing stop", "Mend the billing"),
        ("overage", "all", "paid overage", "To spend anyway"),
        ("manual", "all", "manual hold", "To end it now"),
    ],
)
def test_a_notice_says_why_until_when_and_what_to_do(kind, scope, cause, remedy):
    hold = Hold(kind, scope, "why", "words", T, T + 1.5 * HOUR, stated=True, caller="cron")
    title, body = notice(Transition(True, hold, {}), UTC)
    assert "OPEN (reason=why)" in title
    assert f" {cause}: words\nResumes at Fri 2027-01-15 09:30 UTC (1.5 h)" in body
    assert remedy in body
    title, body = notice(Transition(False, hold, {"b": 1, "a": 2}), UTC)
    assert ("CLOSED" in title, body) == (True, f"Cleared: {cause}. Skipped: a ×2, b ×1.")


def test_a_silence_is_told_with_its_length_and_start():
    title, body = silence_notice(T, T + 25 * HOUR, UTC)
    assert ("25 h" in title, "2027-01-15 08:00 UTC" in body) == (True, True)
