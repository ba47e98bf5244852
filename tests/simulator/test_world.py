"""The runner, with the deployed watchdog inside it."""

from collections import Counter
from dataclasses import replace

import pytest

from awaysim.memory.observer import Observer
from awaysim.memory.runner import record_of, simulate
from awaysim.scenario.model import ACTIONS, Event
from support.scenarios import play, scenario_of

# For each action: the event's keys, and a trace that the night shows only if it happened.
EFFECTS = {
    "kill": ("at: +5m", "events: [{event: revived, at: '23:05'}]"),
    "terminate": ("at: +5m", "events: [{event: interrupted, says: shutdown}, watchdog_up]"),
    "start": ("at: +5m", "log: another watchdog is live"),
    "reboot": ("at: +5m, lasts: 1h", "launches: [{row: Q-01, resumed: true, at: '00:05'}]"),
    "suspend": ("at: +5m, lasts: 1h", "events: [{event: ended, at: '00:10'}]"),
    "step_clock": ("at: +5m, by: -1h", "events: [{event: ended, at: 2027-01-04 23:10, count: 0}]"),
    "fill_disk": ("at: +5m, lasts: 1h, free_mb: 1", "launches: [{row: Q-02, at: '00:05'}]"),
    "refuse_replace": ("at: +5m, lasts: 6m, path: queue.md", "log: Permission denied"),
    "tear_append": ("at: +5m, path: journal.jsonl", "events: [revived]"),
    "crash_before_rename": ("at: +5m, path: queue.md", "events: [lock_broken]"),
    "hold_queue_lock": ("at: +5m, lasts: 8m", "launches: [{row: Q-02, at: '23:13'}]"),
    "stop": ("at: +5m", "rows: {Q-01: done, Q-02: pending}"),
    "stop_now": ("at: +5m", "kept: {Q-01: Q-01.draft}"),
    "add_row": ("at: +5m, row: {item: More}", "files: {Q-03.txt: done}"),
    "edit_row": ("at: +5m, row: {id: Q-02, check: test -f new}", "files: {new: done}"),
    "remove_row": ("at: +5m, row: Q-02", "rows: {Q-01: done, Q-02: null}"),
    "edit_worktree": ("at: +5m, files: {Q-01.txt: mine}", "rows: {Q-01: blocked}"),
    "commit": ("at: +5m, files: {mine: x}", "commits: 3"),
    "switch_branch": ("at: +5m", "end: is on 'main'"),
    "delete_worktree": ("at: +5m", "end: missing"),
    "edit_scratch": ("at: +2h, files: {STOP: null}", "events: [{event: night_resumed, at: +2h}]"),
    "remove_claude": ("at: 0, lasts: 20m", "launches: [{row: Q-01, at: '23:30'}]"),
    "forget_sessions": (
        "at: +5m20s}, {do: terminate, at: +5m10s",
        "launches: [{row: Q-01, resumed: true}, {row: Q-01, resumed: false}]",
    ),
    "open_breaker": ("at: +5m, lasts: 1h", "launches: [{row: Q-02, at: '00:05'}]"),
    "reset_breaker": (
        "at: +30m}, {do: open_breaker, at: +5m, lasts: 5h",
        "launches: [{row: Q-02, at: +30m, within: 2s}]",
    ),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_each_outside_event_leaves_its_trace(action):
    keys, trace = EFFECTS[action]
    play(f"queue: 2\nevents: [{{do: {action}, {keys}}}]\nexpect: {{{trace}}}")
    with pytest.raises(AssertionError):
        play(f"queue: 2\nexpect: {{{trace}}}")


def test_a_kill_at_each_operation_in_turn_is_survived():
    scenario = scenario_of("queue: 1")
    for number in range(1, simulate(scenario).machine.operations + 1):
        record = record_of(
            simulate(replace(scenario, events=(Event(do="kill", operation=number),)))
        )
        assert any("* kill" in line for line in record.timeline)
        assert (record.rows[0].status, record.commits, record.problems) == ("done", 1, [])


def test_time_passes_while_a_watchdog_that_must_exit_waits_for_a_stubborn_child():
    play("""
        queue: 1
        claude: {Q-01: {ignores: [interrupt, terminate]}}
        events: [{do: terminate, at: +1m}]
        expect: {events: [{event: watchdog_exit, at: +1m, within: 11s}], rows: {all: done}}
    """)


def test_faults_that_kill_spare_the_jobs():
    play("""
        events: [{do: tear_append, at: +1m}, {do: crash_before_rename, at: +1m}]
        jobs: [{label: mail, every: 1h, first: +5m}]
        until: +30m
        expect: {jobs: {mail: {runs: 1, failures: 0}}}
    """)


def test_a_night_is_the_same_each_time():
    text = "settings: {LANES: 3}\nqueue: 5\nclaude: {work: [limit, killed, hang]}"
    assert play(text) == play(text)


def test_every_kind_of_row_has_a_default_that_works():
    play("""
        settings: {SUITE: &suite test -f built && test -f README, BOOTSTRAP: touch built}
        files: {README: ''}
        queue:
          - {agent: mechanical-worker, check: cat out, expect: 3 passed}
          - {agent: stream-worker, item: 'Pipes | work; check: `test -f piped`'}
          - {agent: researcher}
          - {agent: project, item: 0007 wave 1 from step 1}
          - {agent: discover}
        claude:
          Q-04: {next_step: 2}
          Q-05: {answer: {rows: [{item: Found, check: *suite}]}}
        expect:
          rows: {Q-03: {result: unverified}, Q-04: {result: checkpoint}, all: done}
          launches: [{row: Q-01, model: sonnet, prompt: cat out}, {role: review, row: Q-02}, Q-07]
          files: {piped: done, my-projects/0007-project/STATUS.md: 'next: close', built: null}
    """)


def test_a_self_claiming_agent_claims_commits_and_marks_its_rows():
    play("""
        self_claiming: true
        queue: 2
        claude: {Q-02: {work: partial}}
        expect:
          rows: {Q-01: {status: done, attempts: 1}}
          events: [{event: checked, row: Q-02, fields: {passed: false}}]
          launches: [{role: orchestrate, row: Q-01}, {role: work, count: 0}]
          files: {Q-01.txt: done, Q-02.draft: null}
    """)


def test_markdown_is_taken_as_it_is_and_can_be_edited():
    play("""
        queue_markdown: |
          | id | item |
          |---|---|
          | A-1 | First; check: `grep -q one a` |
        events: [{do: add_row, at: +1m, row: {id: B-7, item: Second}}]
        expect: {rows: {A-1: done, B-7: {result: verified}}, files: {a: one}}
    """)


@pytest.mark.parametrize(
    ("place", "settings", "billed"),
    [
        ("environment", "", "0"),
        ("environment", "BILLING: api, NIGHT_CAP_USD: 9", "1.2"),
        ("settings", "BILLING: api, NIGHT_CAP_USD: 9", "1.2"),
    ],
)
def test_an_api_key_is_billed_only_where_it_reaches_claude(place, settings, billed):
    play(f"""
        queue: 1
        settings: {{{settings}}}
        account: {{api_key: {place}}}
        expect: {{billed: {billed}}}
    """)


def test_fifteen_jobs_go_through_a_week_with_a_weekly_limit():
    jobs = ", ".join(f"{{label: job{number}, every: 6h}}" for number in range(15))
    record = play(f"""
        queue: 1
        account: {{troubles: {{kind: limit, window: seven_day, at: +25h, lasts: 2d}}}}
        jobs: [{jobs}]
        until: +6d23h
        expect:
          jobs: {{all: {{skips: 7, failures: 1, runs: 21}}}}
          notifications: [{{says: circuit OPEN, count: 1}}, {{says: circuit CLOSED, count: 1}}]
          spend: 1.2
    """)
    assert len(record.jobs) == 15


@pytest.mark.parametrize("on_open", ["wait", "catch-up"])
def test_a_job_can_run_when_the_breaker_closes(on_open):
    play(f"""
        events: [{{do: open_breaker, at: 0, lasts: 2h}}]
        jobs: [{{label: daily, every: 1d, first: +1h, on_open: {on_open}}}]
        until: +3h
        expect: {{launches: [{{role: job, row: daily, at: +2h}}]}}
    """)


def test_an_observer_sees_the_truth_without_the_journal():
    class Counts(Observer):
        def __init__(self):
            self.seen, self.usd, self.seconds = Counter(), 0, Counter()

        def passed(self, since, until, awake):
            self.seconds[awake] += until - since

        def launched(self, process, run):
            self.seen[run.launch.role] += 1

        def spent(self, process, run, spend):
            self.usd += spend.usd

        def checked(self, process, files, effect):
            self.seen["passing check"] += not effect.exit_code

        def landed(self, candidate):
            self.seen["landing"] += 1

        def watchdog_ended(self, life, exit_status):
            self.seen[exit_status] += 1

    counts = Counts()
    text = "queue: 2\nevents: [{do: reboot, at: +1m, lasts: 1h}]"
    record = play(text, counts)
    assert counts.seen == {
        "work": 3,
        "closeout": 1,
        "passing check": 4,
        "landing": 2,
        None: 1,
        0: 1,
    }
    assert counts.usd == pytest.approx(2.2)
    assert counts.seconds[False] == 3600
    assert counts.seconds.total() == pytest.approx(record.finished_at - record.events[0]["t"])


def crashes(settings, ports):
    raise KeyError("a bug")


def spins(settings, ports):
    while True:
        ports.waiter.wait(0, [], [])


def oversleeps(settings, ports):
    while True:
        ports.waiter.wait(3600, [], [])


@pytest.mark.parametrize(
    ("watchdog", "words"), [(crashes, "a bug"), (spins, "spinning"), (oversleeps, "still running")]
)
def test_a_broken_watchdog_is_a_problem_and_not_a_hang(watchdog, words, monkeypatch):
    monkeypatch.setattr("awaysim.memory.world.MAX_OPERATIONS", 100)
    (problem,) = record_of(simulate(scenario_of("queue: 1"), watchdog=watchdog)).problems
    assert words in problem
