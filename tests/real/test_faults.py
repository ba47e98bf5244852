"""`away watchdog` with real processes, real git, the real clock and a shell script for claude."""

import json
import os
import shutil
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.live_night import WAIT_SECONDS
from support.polling import eventually
from support.real_processes import is_alive, posix_only

pytestmark = posix_only

RESULT = json.dumps(
    {"type": "result", "subtype": "success", "is_error": False, "total_cost_usd": 0.25}
    | {"result": "Done.", "session_id": "s", "structured_output": {"status": "done"}}
)
PRELUDE = f"""
answer() {{ echo '{RESULT}'; }}
work() {{ echo done > "$AWAY_ROW.txt"; }}
sign() {{ echo "${{1:-$$}}" >> "$HOME/pids"; }}
hold() {{ sign; until [ -e "$HOME/go" ]; do sleep 0.02; done; }}
[ "$AWAY_ROLE" = work ] || {{ answer; exit; }}
"""


@pytest.fixture
def night_with(arm):
    def make(first="work; answer", rows=1, **settings):
        """`first` is what the first launch does. Later ones do their row."""
        night = arm(rows, PERMISSIONS="allowlist", **settings)
        cases = f"case $AWAY_TAG in iter-001) {first};; *) work; answer;; esac"
        night.program("claude", PRELUDE + cases)
        return night

    return make


def signed(night):
    path = night.home / "pids"
    lines = eventually(lambda: path.exists() and path.read_text().split())
    return [int(line) for line in lines]


def start_and_hold(night):
    """The watchdog, and its agent's pid, once the journal knows of the agent."""
    watchdog = night.start()
    night.await_event("spawned")
    return watchdog, signed(night)[0]


def release(night):
    (night.home / "go").touch()


def kill(process):
    process.kill()
    process.wait()


def test_hung_claude_is_ended_at_the_hard_stop(night_with):
    night = night_with("work; sign; exec sleep 600", RESERVE_MIN=0)
    watchdog, agent = start_and_hold(night)
    # Set only now, so that a slow machine cannot reach the stop before the agent is there.
    kill(watchdog)
    night.set(f"STOP_AT='{datetime.now(UTC) + timedelta(seconds=6):%Y-%m-%d %H:%M:%S}'")
    night.run()
    assert not is_alive(agent)
    assert night.events("interrupted", cause="hard stop")
    assert "hard stop" in Path(night.places.stop).read_text()
    assert night.changes() == [] and "refs/away/" in night.report()


def test_sigterm_ends_the_agent_and_a_restart_goes_on_counting(night_with):
    night = night_with("echo first; hold")
    watchdog, agent = start_and_hold(night)
    watchdog.terminate()
    night.finish(watchdog)
    assert not is_alive(agent) and not Path(night.places.stop).exists()
    night.run()
    assert [event["iteration"] for event in night.events("launched", role="work")] == [1, 2]
    assert (night.scratch / "iter-001.json").read_text() == "first\n"
    assert night.rows() == [("done", 1)] and "1 verified" in night.report()


def test_after_kill_9_the_live_agent_is_adopted(night_with):
    night = night_with("hold; work; answer")
    watchdog, agent = start_and_hold(night)
    kill(watchdog)
    watchdog = night.start()
    night.await_event("adopted")
    assert is_alive(agent)
    release(night)
    night.finish(watchdog)
    assert len(night.events("launched", role="work")) == 1
    assert night.rows() == [("done", 1)] and night.changes() == ["Q-01.txt"]


def test_a_live_pid_in_the_lock_file_parks_nothing(night_with):
    night = night_with()
    Path(night.places.instance_lock).write_text(f"{os.getpid()}\n")
    night.run()
    assert night.rows() == [("done", 1)]


def test_of_simultaneous_starts_one_launches(night_with):
    night = night_with("hold; work; answer")
    starts = [night.start() for _ in range(3)]
    eventually(lambda: sum(each.poll() is None for each in starts) == 1)
    release(night)
    for each in starts:
        night.finish(each)
    assert len(night.events("watchdog_up")) == len(signed(night)) == 1
    assert night.output().count("another watchdog is live") == 2


def test_kill_9_while_the_queue_is_locked_loses_no_row(night_with):
    night = night_with(rows=3)
    for _ in range(3):
        watchdog = night.start()
        while watchdog.poll() is None and not os.path.exists(f"{night.places.queue_lock}/owner"):
            pass
        kill(watchdog)
        assert len(night.rows()) == 3
        shutil.rmtree(night.places.queue_lock, ignore_errors=True)
    night.run()
    assert night.rows() == [("done", 1)] * 3
    assert night.changes() == ["Q-01.txt", "Q-02.txt", "Q-03.txt"]


def test_locks_that_a_killed_watchdog_left_are_broken_at_once(night_with):
    night = night_with()
    # The first time that git is to update the worktree's files, its caller dies.
    updating = 'case "$GIT_INDEX_FILE $*" in *away-index*checkout-index*)'
    die_once = f'{updating} mkdir "$HOME/died" && exec kill -9 $PPID;; esac'
    night.program("git", f'{die_once}\nexec "{shutil.which("git")}" "$@"')
    night.run(status=-signal.SIGKILL)
    git = night.armed.worktree_git
    assert Path(git.text("rev-parse", "--absolute-git-dir"), "index.lock").exists()
    os.mkdir(night.places.queue_lock)
    night.run()
    assert night.events("lock_broken") and git.text("status", "--porcelain") == ""
    assert night.rows() == [("done", 1)] and night.changes() == ["Q-01.txt"]


def test_a_row_that_passed_waits_for_the_operators_git_and_then_lands(night_with):
    night = night_with()
    lock = Path(night.armed.worktree_git.text("rev-parse", "--absolute-git-dir"), "index.lock")
    lock.write_bytes(lock.with_name("index").read_bytes())
    watchdog = night.start()
    eventually(lambda: "worktree is locked" in night.output())
    lock.unlink()
    night.finish(watchdog)
    assert night.rows() == [("done", 1)] and night.changes() == ["Q-01.txt"]


def test_a_process_that_lingers_after_its_result_has_still_succeeded(night_with):
    night = night_with("work; sign; answer; exec sleep 600", IDLE_MIN=0.02)
    night.run()
    assert not is_alive(signed(night)[0])
    assert night.events("ended", iteration=1, kind="ok") and night.rows() == [("done", 1)]


def test_orphans_are_swept_after_a_normal_exit(night_with):
    night = night_with("(nohup sleep 600 >/dev/null 2>&1 & sign $!); work; answer")
    night.run()
    assert not is_alive(signed(night)[0])
    assert night.events("swept") and night.sweep() == 0


def test_a_timeout_keeps_the_work(night_with):
    night = night_with("echo nearly > draft.txt; exec sleep 600", LEASE_MIN=0.02, MAX_ATTEMPTS=1)
    night.run()
    assert night.events("interrupted", cause="lease") and night.changes() == []
    ref = night.armed.git.text("for-each-ref", "--format=%(refname)", "refs/away")
    assert night.armed.git.text("show", f"{ref}:draft.txt") == "nearly"


def test_with_the_worktree_gone_nothing_more_is_launched(night_with):
    night = night_with("hold; work; answer", rows=2)
    watchdog, _ = start_and_hold(night)
    shutil.rmtree(night.armed.settings.worktree)
    release(night)
    night.finish(watchdog, status=1)
    assert len(night.events("launched")) == 1
    assert night.armed.git.text("status", "--porcelain") == ""
    assert not Path(night.armed.settings.worktree).exists()
    assert "missing" in Path(night.places.stray_report).read_text("utf-8")


def test_a_banner_a_huge_line_and_an_unknown_event_are_passed_over(night_with):
    night = night_with('work; cat "$HOME/noise"; answer')
    events = [{"type": "user", "text": "x" * 3_000_000}, {"type": "new_kind", "session_id": "s"}]
    (night.home / "noise").write_text("\n".join(["Welcome!", *map(json.dumps, events), ""]))
    night.run()
    assert night.events("ended", iteration=1, kind="ok", cost_usd=0.25)
    assert night.rows() == [("done", 1)]


def test_stderr_cut_in_mid_character_still_gives_a_report(night_with):
    night = night_with('cat "$HOME/noise" >&2; exit 3', MAX_ATTEMPTS=1, FAIL_MAX=1)
    (night.home / "noise").write_bytes(("処理に失敗しました。" * 5000).encode()[1:-1])
    night.start().wait(WAIT_SECONDS)
    assert "Traceback" not in night.output()
    assert night.rows() == [("blocked", 1)] and "処理に失敗しました" in night.report()


def test_the_guard_as_claude_leaves_signals_and_the_breaker_to_the_watchdog(night_with):
    night = night_with("hold")
    night.env |= {"CLAUDE": "claude-quota-guard", "CLAUDE_REAL_BIN": str(night.armed.claude)}
    watchdog, agent = start_and_hold(night)
    assert night.agent_pid() == agent
    watchdog.send_signal(signal.SIGTERM)
    night.finish(watchdog)
    assert not is_alive(agent)
    night.run()
    assert night.rows() == [("done", 1)]
    state = night.home / ".claude/state/claude-quota-circuit.json"
    assert json.loads(state.read_text())["consecutive_failures"] == []
