"""`--job`, with real processes."""

import json
import os

import pytest

from awayrun.guard.jobs import CALLS
from awayrun.system.files import SystemLocks
from support.guarding import GUARD, LIMIT, NOON, RESET, python
from support.polling import eventually
from support.real_processes import posix_only

TALLY = python("import os; open(os.path.expanduser('~/runs'), 'a').write('x'); print('ran')")


def log(rig, label):
    return [(event.kind, event.exit_code) for event in rig.jobs.events(label)]


@pytest.mark.parametrize("words", [["a"], ["a", "--"], ["a", "echo", "--", "x"]])
def test_a_job_without_its_separator_fails_on_record(rig, words):
    ended = rig.run("--job", *words)
    assert ended.returncode == 2
    assert ended.stderr.strip() == "usage: claude-quota-guard.py --job LABEL -- COMMAND [ARG...]"
    assert log(rig, "a") == [("end", 2)]


def test_a_label_joined_to_its_option_is_not_passed_to_claude(rig):
    assert rig.run("--job=a", "--", "echo").returncode == 2
    assert (log(rig, "a"), rig.calls()) == ([("end", 2)], [])


def test_a_job_is_told_that_it_is_guarded_and_where_claude_is(rig):
    code = "import json, os; print(json.dumps(dict(os.environ))); raise SystemExit(3)"
    ended = rig.run("--job", "a", "--", *python(code))
    env = json.loads(ended.stdout)
    assert env["CLAUDE_AUTOMATION_GUARD"] == "1"
    assert env["CLAUDE"] == env["CLAUDE_BIN"] == os.path.realpath(GUARD)
    assert (ended.returncode, log(rig, "a")) == (3, [("start", None), ("end", 3)])


@pytest.mark.parametrize("by_path", [False, True])
def test_a_jobs_claude_is_guarded_however_it_is_named(rig, by_path):
    rig.answer(LIMIT, 1)
    ended = rig.run("--job", "a", "--", str(rig.real) if by_path else "claude", "-p", now=NOON)
    assert (ended.returncode, rig.state()["open_until"]) == (1, RESET)


def test_nested_guards_count_a_failure_and_a_run_once(rig):
    rig.answer("API Error: 529 Overloaded", 1)
    rig.run("--job", "a", "--", GUARD, "--job", "a", "--", "claude", "-p")
    assert len(rig.state()["consecutive_failures"]) == 1
    assert (log(rig, "a"), log(rig, CALLS)) == ([("start", None), ("end", 1)], [("end", 1)])


def test_a_jobs_own_output_and_failures_are_not_the_accounts(rig):
    once = {"CLAUDE_GUARD_FAILURE_THRESHOLD": "1"}
    rig.run("--job", "a", "--", *python("print('usage limit reached'); 1/0"), env=once)
    assert not rig.status()["is_open"]


def test_a_missing_program_is_a_failed_run(rig):
    ended = rig.run("--job", "a", "--", "no-such-program")
    assert (ended.returncode, log(rig, "a")[-1]) == (127, ("end", 127))
    assert "no-such-program" in ended.stderr


@posix_only
def test_a_script_with_no_first_line_runs_as_under_cron(rig):
    rig.script("job", "").write_text('echo "$1"')
    assert rig.run("--job", "a", "--", rig.home / "job", "a b").stdout == "a b\n"


def test_a_skip_is_recorded_and_listed_on_closing(rig):
    rig.hit_limit()
    ended = rig.run("--job", "digest", "--", *TALLY, now=NOON + 800)
    assert (ended.returncode, ended.stdout, log(rig, "digest")) == (0, "", [("skip", None)])
    assert ended.stderr.splitlines() == [
        "CLAUDE_QUOTA_JOB_SKIPPED job=digest reason=quota-message remaining=10000s"
    ]
    assert rig.run("--job", "digest", "--", *TALLY, now=RESET).stdout.strip() == "ran"
    assert "digest ×1" in list(rig.outbox.messages().values())[-1].body


def test_a_job_may_wait_and_later_firings_do_not_pile_up(rig):
    rig.run("--open", "600", "maintenance")
    options = {"env": {"CLAUDE_GUARD_ON_OPEN": "wait"}}
    with rig.start("--job", "a", "--", *TALLY, **options) as waiter:
        try:
            assert waiter.stderr.readline().startswith(b"CLAUDE_QUOTA_JOB_WAITING job=a")
            assert "SKIPPED" in rig.run("--job", "a", "--", *TALLY, **options).stderr
        finally:
            rig.run("--reset")
        assert waiter.communicate()[0].strip() == b"ran"
    assert (rig.home / "runs").read_text() == "x"


def test_a_skipped_job_is_made_up_once_when_it_closes(rig):
    rig.jobs.declare("a", on_open="catch-up")
    rig.run("--open", "600", "maintenance")
    try:
        for _ in range(2):
            assert "SKIPPED" in rig.run("--job", "a", "--", *TALLY).stderr
            eventually(lambda: ("wait", None) in log(rig, "a"))
    finally:
        rig.run("--reset")
    eventually(lambda: not SystemLocks().is_held(rig.jobs.path("a", "waiter")))
    assert [kind for kind, _ in log(rig, "a")] == ["skip", "wait", "skip", "start", "end"]
    assert (rig.home / "runs").read_text() == "x"
    assert "ran" in (rig.home / rig.jobs.path("a", "out")).read_text()


def test_a_job_whose_login_failed_is_skipped_while_others_run(rig):
    rig.answer("Not logged in · Please run /login", 1)
    rig.run("--job", "a", "--", "claude", "-p", now=NOON)
    assert "reason=auth" in rig.run("--job", "a", "--", *TALLY, now=NOON + 1).stderr
    assert rig.run("--job", "b", "--", *TALLY, now=NOON + 1).stdout.strip() == "ran"
