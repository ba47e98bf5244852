"""What opens the breaker, what it refuses, and the guard's own troubles."""

import json
import os
import shutil

import pytest

from awayrun.core.breaker import Breaker, Call
from awayrun.core.outcome import Outcome, RunFacts
from awayrun.errors import OperatorError
from awayrun.guard.arguments import is_interactive, model_of, needs_model
from awayrun.guard.controls import status_of
from awayrun.guard.program import find_claude, is_guard
from support.guarding import GUARD, LIMIT, NOON, OK_RESULT, RESET
from support.polling import eventually
from support.real_processes import posix_only

DOWN = "API Error: Connection refused (ECONNREFUSED)"


def test_b1_an_answer_that_quotes_a_limit_is_a_success(rig):
    rig.answer(f"{LIMIT}\nrate limit, usage limit, quota exceeded")
    rig.run("-p", "hi", now=NOON)
    status = rig.status(now=NOON)
    assert (status["is_open"], status["last_success"]) == (False, NOON)


def test_b2_b3_todays_wording_opens_it_until_the_stated_reset(rig):
    rig.hit_limit()
    refused = rig.run("-p", "again", now=NOON + 60)
    assert (refused.returncode, refused.stdout) == (75, "")
    assert refused.stderr.splitlines() == [
        "CLAUDE_QUOTA_CIRCUIT_OPEN reason=quota-message remaining=10740s"
    ]
    assert rig.run("-p", "after", now=RESET).stdout == "OK\n"
    assert rig.calls() == ["-p hi", "-p after"]


def test_b3_a_hit_does_not_shorten_a_manual_hold(rig):
    rig.claude(f"say('up\\n'); until('go'); say({LIMIT!r}); sys.exit(1)")
    with rig.start("-p", "hi", now=NOON) as guard:
        guard.stdout.readline()
        assert rig.run("--open", "86400", "on holiday", now=NOON).returncode == 0
        (rig.home / "go").touch()
        guard.communicate()
    status = rig.status(now=RESET)
    assert (status["reason"], status["open_until"]) == ("on holiday", NOON + 86400)


def test_b4_a_limit_is_seen_behind_much_other_output(rig):
    rig.claude(f"say({LIMIT!r} + '\\n'); print('noise\\n' * 100_000); sys.exit(1)")
    rig.run("-p", "hi", now=NOON)
    assert rig.state()["open_until"] == RESET


@pytest.mark.parametrize(
    ("text", "stream"), [("error: unknown option '--x'", 2), ("Error: Reached max turns (2)", 1)]
)
def test_b5_the_callers_own_mistakes_and_caps_do_not_count(rig, text, stream):
    rig.answer(text, 1, stream)
    assert rig.run("-p", env={"CLAUDE_GUARD_FAILURE_THRESHOLD": "1"}).returncode == 1
    assert not rig.status()["is_open"]


def test_b5_a_network_blip_opens_it_until_a_probe_passes(rig):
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


@pytest.mark.parametrize(
    ("line", "needs"),
    [
        ("--version", False),
        ("-p -h", False),
        ("auth status", False),
        ("mcp add x -- tool -p", False),
        ("--verbose mcp list", False),
        ("--settings=x.json mcp list", False),
        ("--agent doctor hello", True),
        ("-p update", True),
        ("-p -- --version", True),
        ("hello", True),
        ("", True),
    ],
)
def test_b5_calls_that_need_no_model_are_known(line, needs):
    assert needs_model(line.split()) is needs


def test_sessions_and_models_are_read_from_the_arguments():
    assert is_interactive(["--", "-p"], stdout_is_terminal=True)
    assert not is_interactive(["hi", "--print"], stdout_is_terminal=True)
    assert not is_interactive(["hi"], stdout_is_terminal=False)
    assert model_of(["--model", "a", "--model=b", "--", "--model", "c"]) == "b"
    assert model_of(["-p", "--model"]) == model_of([]) == ""


def test_a_models_limit_refuses_that_model_only(rig):
    rig.answer("You've hit your Opus limit · resets 3pm (UTC)", 1)
    rig.run("-p", "--model", "opus", now=NOON)
    rig.answer("OK")
    assert rig.run("-p", now=NOON, env={"ANTHROPIC_MODEL": "claude-opus-5"}).returncode == 75
    assert rig.run("-p", "--model", "sonnet", now=NOON).returncode == 0


@posix_only
def test_b8_a_notifier_that_hangs_does_not_hold_the_call(rig):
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
def test_b8_a_dead_notifier_is_reported_and_a_later_call_delivers(rig):
    rig.notify_script("exit 3")
    rig.hit_limit()
    eventually(lambda: "exited with 3" in rig.run("-p", now=NOON).stderr)
    rig.notify_script()
    rig.run("--reset", now=NOON)
    eventually(lambda: rig.run("-p", now=NOON) and not rig.outbox.messages())
    assert ["OPEN" in notice for notice in rig.notices()] == [True, False]


def test_b8_mistyped_settings_are_reported_and_take_their_defaults(rig):
    rig.answer("You've hit your limit", 1)
    typos = {"CLAUDE_GUARD_COOLDOWN_SECONDS": "6h", "CLAUDE_GUARD_FAILURE_THRESHOLD": "-1"}
    ended = rig.run("-p", now=NOON, env=typos)
    assert ended.returncode == 1
    assert all(f"ignoring {name}={value!r}" in ended.stderr for name, value in typos.items())
    assert rig.state()["open_until"] == NOON + 21600


def test_the_cooldown_is_read_from_its_variable(rig):
    rig.answer("You've hit your limit", 1)
    rig.run("-p", now=NOON, env={"CLAUDE_GUARD_COOLDOWN_SECONDS": "90"})
    assert rig.state()["open_until"] == NOON + 90


def test_b8_corrupt_state_is_reported_and_kept(rig):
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


def test_b10_the_guard_is_never_taken_for_the_real_claude(rig):
    ended = rig.run("-p", "hi", env={"CLAUDE_REAL_BIN": GUARD})
    assert ended.returncode == 127
    assert "CLAUDE_REAL_BIN names the guard itself" in ended.stderr
    assert rig.titles() == ["🚨 claude-quota-guard cannot start claude"]


@posix_only
def test_b10_a_script_that_calls_the_guard_again_is_stopped(rig):
    rig.script("real", f'echo >>~/calls; exec "{GUARD}" "$@"')
    ended = rig.run("--version")
    assert (ended.returncode, len(rig.calls())) == (127, 8)
    assert "inside itself" in ended.stderr


@posix_only
def test_b10_the_search_passes_over_links_to_the_guard_and_copies_of_it(rig):
    real = rig.script("bin/claude", "")
    for folder, make in ((".local/bin", os.symlink), ("copy", shutil.copy)):
        (rig.home / folder).mkdir(parents=True)
        make(GUARD, rig.home / folder / "claude")
        assert is_guard(str(rig.home / folder / "claude"))
    assert find_claude({"PATH": f"{rig.home}/copy:{rig.home}/bin"}) == str(real)
    assert find_claude({"CLAUDE_REAL_BIN": "~/bin/claude"}) == str(real)
    with pytest.raises(OperatorError, match="no claude but the guard"):
        find_claude({"PATH": f"{rig.home}/copy"})
    with pytest.raises(OperatorError, match="not an executable file"):
        find_claude({"CLAUDE_REAL_BIN": "~/bin"})


def test_b11_status_with_a_future_clock_writes_nothing_and_says_so(rig):
    rig.hit_limit()
    before = rig.state_file.read_bytes()
    ended = rig.run("--status", now=RESET + 1)
    assert json.loads(ended.stdout)["is_open"] is False
    assert "CLAUDE_GUARD_NOW is set" in ended.stderr
    assert rig.state_file.read_bytes() == before


def test_b14_with_no_channel_an_opening_is_printed_and_kept(rig):
    rig.answer(LIMIT, 1)
    stderr = rig.run("-p", "hi", now=NOON).stderr
    assert "circuit OPEN" in stderr and "no notification channel is set up" in stderr
    assert len(rig.titles()) == 1


def test_status_has_the_documented_keys_before_anything_has_run(rig):
    assert rig.status() == {
        "version": 1,
        "is_open": False,
        "open_until": 0,
        "remaining_seconds": 0,
        "reason": None,
        "opened_at": None,
        "last_success": None,
        "consecutive_failures": [],
    }
    assert not rig.state_file.exists()


def test_a_manual_hold_never_has_more_time_left_than_was_asked_for(rig):
    status = json.loads(rig.run("--open", "600", "lunch").stdout)
    assert status["open_until"] - status["opened_at"] == 600
    assert status["remaining_seconds"] <= 600


def test_the_time_left_is_not_rounded_up_twice():
    breaker = Breaker({}, NOON + 0.5)
    breaker.record(Call("", "cron", NOON), Outcome("limit", "usage limit", "all"), RunFacts())
    assert status_of(breaker)["remaining_seconds"] == 21600


def test_an_older_state_file_is_obeyed_and_its_other_keys_survive(rig):
    old = {"version": 1, "open_until": NOON + 50, "reason": "quota-message", "mine": "é"}
    rig.state_file.write_text(json.dumps(old))
    assert rig.run("-p", now=NOON).returncode == 75
    assert rig.status(now=NOON)["remaining_seconds"] == 50
    assert rig.run("--reset", now=NOON).returncode == 0
    state = rig.state()
    assert (state["mine"], state["open_until"]) == ("é", 0)
    assert rig.state_file.read_bytes().decode() == json.dumps(state, sort_keys=True) + "\n"


@pytest.mark.parametrize("line", ["--open", "--open 6h why", "--open 60", "--reset now"])
def test_a_mistyped_control_changes_nothing(rig, line):
    ended = rig.run(*line.split())
    assert (ended.returncode, ended.stderr[:6]) == (2, "usage:")
    assert not rig.state_file.exists()


def test_a_probe_that_hangs_is_ended(rig, monkeypatch):
    from awayrun.guard import probe
    from awayrun.system.clock import SystemClock

    monkeypatch.setattr(probe, "PROBE_TIMEOUT_SECONDS", 0.1)
    rig.claude("time.sleep(2)")
    assert probe.run_probe("", os.environ | rig.env, SystemClock())[0].kind == "transient"
