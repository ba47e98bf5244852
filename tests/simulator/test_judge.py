import pytest

from awaysim.judging.judge import judge
from awaysim.scenario.setup import Calendar
from support.scenarios import play, scenario_of

NIGHT = """
queue: 2
claude: {Q-01: limit, Q-02: {work: partial}}
jobs: [{label: mail, every: 1d, first: +30m}]
"""


@pytest.fixture(scope="module")
def record():
    return play(NIGHT)


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("rows: {Q-01: done}", "rows: {all: done}"),
        ("rows: {Q-02: blocked, all: done}", "rows: {Q-03: done}"),
        ("rows: {Q-03: null}", "rows: {Q-01: null}"),
        ("rows: {Q-01: {attempts: 1}}", "rows: {Q-01: {attempts: 0}}"),
        ("rows: {Q-01: {result: verified}}", "rows: {Q-02: {result: verified}}"),
        ("rows: {Q-02: {evidence: failed}}", "rows: {Q-02: {evidence: {lacks: failed}}}"),
        ("end: queue empty", "end: hard stop"),
        ("ended_at: '00:27'", "ended_at: '00:30'"),
        ("{ended_at: '00:30', within: 5m}", "{ended_at: '00:27', within: 1s}"),
        ("exit_status: 0", "exit_status: 1"),
        ("events: [paused, settled]", "events: [settled, paused]"),
        ("events: [claimed, claimed]", "events: [paused, paused]"),
        ("events: {event: paused, at: +5m}", "events: {event: paused, at: +9m}"),
        ("events: {row: Q-01, says: 5-hour}", "events: {row: Q-02, says: 5-hour}"),
        ("events: {fields: {attempt: 1}}", "events: {fields: {attempt: 2}}"),
        ("events: {fields: {resumed: true}}", "events: {row: Q-02, fields: {resumed: true}}"),
        ("events: {event: claimed, count: 2}", "events: {event: claimed, count: {min: 3}}"),
        ("never: revived", "never: paused"),
        ("launches: [{row: Q-01, resumed: true}]", "launches: [{row: Q-02, resumed: true}]"),
        ("launches: [{role: work, model: default}]", "launches: [{role: work, model: opus}]"),
        ("launches: [{prompt: work Q-02}]", "launches: [{prompt: work Q-03}]"),
        ("launches: [{arguments: --resume}]", "launches: [{arguments: --nope}]"),
        ("notifications: [OPEN, CLOSED]", "notifications: [CLOSED, OPEN]"),
        ("spend: 2.7", "spend: {max: 2.6}"),
        ("billed: 0", "billed: 1"),
        ("commits: 1", "commits: 0"),
        ("survivors: 0", "survivors: 1"),
        ("files: {Q-01.txt: done}", "files: {Q-02.txt: done}"),
        ("files: {Q-02.txt: null}", "files: {Q-01.txt: null}"),
        ("run_files: {log.md: Q-01}", "run_files: {log.md: Q-09}"),
        ("kept: {Q-02: Q-02.draft}", "kept: {Q-02: Q-01.txt}"),
        ("report: [Q-01, Q-02]", "report: [Q-01, Q-09]"),
        ("log: {lacks: revived}", "log: {lacks: sleeping}"),
        ("breaker: closed", "breaker: open"),
        ("jobs: {mail: {skips: 1}}", "jobs: {all: {runs: 1}}"),
        ("jobs: {all: {runs: 0}}", "jobs: {post: {runs: 0}}"),
    ],
)
def test_an_expectation_holds_only_when_it_is_true(record, true, false):
    def mismatches(text):
        scenario = scenario_of(f"{NIGHT}expect:\n  {text}")
        return judge(scenario.expect, record, Calendar.of(scenario))

    assert mismatches(true) == []
    assert len(mismatches(false)) == 1
