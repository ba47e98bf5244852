"""A call that hangs is ended, and so is whatever claude leaves behind."""

import json
import os
import signal
import sys

import pytest

from awayrun.guard.jobs import Event
from support.guarding import LIMIT, NOON, OK_RESULT, RESET, python
from support.real_processes import is_alive, linux_only, posix_only

# The guard itself, with a moment in place of each of its waits.
HASTY = """
from awayrun.guard import main, monitor
monitor.LINGER_SECONDS, monitor.TICK_SECONDS, monitor.TERMINATE_SECONDS = 0.1, 0.02, 0.1
main.main()
"""
IN_JOB = {"CLAUDE_GUARD_JOB": "a"}
SLEEP = "import time; time.sleep(60)"


def hastily(rig, *arguments, **options):
    return rig.run("-c", HASTY, *arguments, program=sys.executable, **options)


@pytest.mark.parametrize("ignores_signals", [False, True])
def test_a_call_is_ended_after_its_result_and_keeps_it(rig, ignores_signals):
    rig.claude(f"""
        import signal
        if {ignores_signals}: signal.signal(signal.SIGTERM, signal.SIG_IGN)
        say({OK_RESULT!r} + '\\n'); until('never')
    """)
    ended = hastily(rig, "-p", "hi")
    assert (ended.returncode, ended.stdout) == (0, OK_RESULT + "\n")
    assert "after its result" in ended.stderr and rig.state()["last_success"]


def test_a_failed_result_stays_a_failure(rig):
    failure = json.dumps({"type": "result", "is_error": True, "result": LIMIT})
    rig.claude(f"say({failure!r}); until('never')")
    assert (hastily(rig, "-p", now=NOON).returncode, rig.state()["open_until"]) == (1, RESET)


@posix_only
def test_text_from_the_program_itself_is_its_result(rig):
    env = {"CLAUDE_REAL_BIN": "/bin/sh"}
    ended = hastily(rig, "-c", "echo Sent.; exec sleep 60", "-p", env=env)
    assert (ended.returncode, ended.stdout) == (0, "Sent.\n")


@pytest.mark.parametrize(
    ("first", "options"),
    [
        ("A wrapper's greeting", []),
        (OK_RESULT, ["--input-format", "stream-json"]),
        (OK_RESULT + '\n{"type":"system","subtype":"init"}', []),
    ],
)
def test_a_call_that_may_still_be_working_is_left_alone(rig, first, options):
    rig.claude(f"say({first!r} + '\\n'); time.sleep(0.5); say('more')")
    assert hastily(rig, "-p", *options).stdout.endswith("more")


@posix_only
def test_a_slow_reader_does_not_cost_the_end_of_the_answer(rig):
    line = '"$0" -c "$1" -c "head -c 500000 /dev/zero" -p | { sleep 0.7; wc -c; }'
    env = {"CLAUDE_REAL_BIN": "/bin/sh"}
    assert int(rig.run("-c", line, sys.executable, HASTY, program="sh", env=env).stdout) == 500_000


def test_a_jobs_call_times_out_with_one_notification(rig):
    rig.jobs.declare("a", timeout_seconds=1)
    rig.claude("until('never')")
    for _ in range(2):
        ended = rig.run("--job", "a", "--", "claude", "-p")
        assert ended.returncode == 124 and "CLAUDE_GUARD_TIMEOUT_SECONDS" in ended.stderr
    assert ["timed out" in title for title in rig.titles()] == [True]
    assert not rig.state().get("consecutive_failures")


@pytest.mark.parametrize(("seconds", "job"), [("1", {}), ("0", IN_JOB)])
def test_there_is_no_timeout_outside_a_job_or_with_0(rig, seconds, job):
    rig.claude(f"time.sleep({seconds} + 0.3)")
    ended = hastily(rig, "-p", env={"CLAUDE_GUARD_TIMEOUT_SECONDS": seconds, **job})
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_job_whose_cli_is_too_old_is_notified_with_the_fix(rig):
    rig.answer("API Error: 400 Claude Code 2.1.9 does not support this model", 1)
    rig.run("-p", env=IN_JOB)
    assert ["claude update" in each.body for each in rig.outbox.messages().values()] == [True]


@posix_only
@pytest.mark.parametrize("options", ["", pytest.param("env={}", marks=linux_only)])
def test_what_claude_started_is_ended_and_the_jobs_own_processes_are_not(rig, options):
    rig.claude(f"""
        import subprocess
        print(subprocess.Popen({python(SLEEP)}, start_new_session=True, {options}).pid)
    """)
    line = "sleep 60 & claude -p hi; kill $! && echo mine lived"
    server, rest = rig.run("--job", "a", "--", "sh", "-c", line).stdout.split(maxsplit=1)
    assert (is_alive(int(server)), rest) == (False, "mine lived\n")


@posix_only
def test_a_process_that_only_passes_output_on_gets_time_to_finish(rig):
    rig.claude("say('now,')\nif not os.fork(): time.sleep(0.1); say('later')")
    assert rig.run("-p", "hi").stdout == "now,later"


def test_a_firing_that_finds_the_last_one_running_is_logged(rig):
    ended = rig.run("--job-skipped", "a", now=NOON)
    said = "CLAUDE_QUOTA_JOB_SKIPPED job=a reason=still-running remaining=0s"
    assert ended.stderr.splitlines() == [said]
    assert rig.jobs.events("a") == [Event(NOON, "skip", reason="still-running", pinned=True)]


def test_firings_that_the_scheduler_dropped_are_logged_when_the_run_ends(world):
    world.jobs.declare("a", interval_seconds=60)
    guard = world.guard(label="a")
    guard.ask()
    world.clock.sleep(61)
    world.guard(label="a").report_overlap()
    world.clock.sleep(130)
    guard.report_job(0)
    assert [event.kind for event in world.jobs.events("a")] == ["start", *["skip"] * 3, "end"]


def test_a_job_starts_a_moment_after_another_that_has_just_started(rig):
    code = "import time; print(time.time(), flush=True); input()"
    with rig.start("--job", "a", "--", *python(code)) as first:
        began = float(first.stdout.readline())
        second = rig.run("--job", "b", "--", *python(code), stdin=b"\n")
        assert first.poll() is None and float(second.stdout) - began > 2
        first.communicate(b"\n")


@posix_only
def test_a_night_or_a_sender_that_claude_had_us_detach_lives_on(rig):
    code = f"""
from awayrun.system.processes.port import start_detached
print(start_detached({python(SLEEP)}, {{}}).pid)"""
    pid = int(rig.run("-c", code, "-p", env={"CLAUDE_REAL_BIN": sys.executable}).stdout)
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)
