"""What opens the breaker, and what it then refuses."""

import os

import pytest

from awayrun.guard import probe
from awayrun.system.clock import SystemClock
from support.guarding import LIMIT, NOON, OK_RESULT, RESET

DOWN = "API Error: Connection refused (ECONNREFUSED)"


def test_an_answer_that_quotes_a_limit_is_a_success(rig):
    rig.answer(f"{LIMIT}\nrate limit, usage limit, quota exceeded")
    rig.run("-p", "hi", now=NOON)
    status = rig.status(now=NOON)
    assert (status["is_open"], status["last_success"]) == (False, NOON)


def test_todays_wording_opens_it_until_the_stated_reset(rig):
    rig.hit_limit()
    refused = rig.run("-p", "again", now=NOON + 60)
    assert (refused.returncode, refused.stdout) == (75, "")
    assert refused.stderr.splitlines() == [
        "CLAUDE_QUOTA_CIRCUIT_OPEN reason=quota-message remaining=10740s"
    ]
    assert rig.run("-p", "after", now=RESET).stdout == "OK\n"
    assert rig.calls() == ["-p hi", "-p after"]


def test_a_hit_does_not_shorten_a_manual_hold(rig):
    rig.claude(f"say('up\\n'); until('go'); say({LIMIT!r}); sys.exit(1)")
    with rig.start("-p", "hi", now=NOON) as guard:
        guard.stdout.readline()
        assert rig.run("--open", "86400", "on holiday", now=NOON).returncode == 0
        (rig.home / "go").touch()
        guard.communicate()
    status = rig.status(now=RESET)
    assert (status["reason"], status["open_until"]) == ("on holiday", NOON + 86400)


def test_a_limit_is_seen_behind_much_other_output(rig):
    rig.claude(f"say({LIMIT!r} + '\\n'); print('noise\\n' * 100_000); sys.exit(1)")
    rig.run("-p", "hi", now=NOON)
    assert rig.state()["open_until"] == RESET


@pytest.mark.parametrize(
    ("text", "stream"), [("error: unknown option '--x'", 2), ("Error: Reached max turns (2)", 1)]
)
def test_the_callers_own_mistakes_and_caps_do_not_count(rig, text, stream):
    rig.answer(text, 1, stream)
    assert rig.run("-p", env={"CLAUDE_GUARD_FAILURE_THRESHOLD": "1"}).returncode == 1
    assert not rig.status()["is_open"]


def test_a_network_blip_opens_it_until_a_probe_passes(rig):
    rig.answer(DOWN, 1)
    assert [rig.run("-p", now=NOON + n).returncode for n in range(4)] == [1, 1, 1, 75]
    assert rig.state()["reason"] == "repeated-exit-1"
    assert rig.run("-p", "mine", now=NOON + 60).returncode == 75
    assert rig.run("--version", now=NOON + 61).returncode == 1
    rig.answer(OK_RESULT)
    assert rig.run("-p", "mine", now=NOON + 360).returncode == 0
    failed_probe, version, passed_probe, mine = rig.calls()[3:]
    assert (version, mine) == ("--version", "-p mine")
    assert failed_probe == passed_probe and "--max-turns 1" in passed_probe


def test_a_models_limit_refuses_that_model_only(rig):
    rig.answer("You've hit your Opus limit · resets 3pm (UTC)", 1)
    rig.run("-p", "--model", "opus", now=NOON)
    rig.answer("OK")
    assert rig.run("-p", now=NOON, env={"ANTHROPIC_MODEL": "claude-opus-5"}).returncode == 75
    assert rig.run("-p", "--model", "sonnet", now=NOON).returncode == 0


def test_the_cooldown_is_read_from_its_variable(rig):
    rig.answer("You've hit your limit", 1)
    rig.run("-p", now=NOON, env={"CLAUDE_GUARD_COOLDOWN_SECONDS": "90"})
    assert rig.state()["open_until"] == NOON + 90


def test_a_probe_that_hangs_is_ended(rig, monkeypatch):

    monkeypatch.setattr(probe, "PROBE_TIMEOUT_SECONDS", 0.1)
    rig.claude("time.sleep(2)")
    assert probe.run_probe("", os.environ | rig.env, SystemClock())[0].kind == "transient"
