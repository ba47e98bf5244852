"""The fake claude, as the deployed reader understands it."""

import pickle
from math import inf
from typing import NamedTuple, get_args

import pytest

from awayrun.engines.claude.reader import OutputReader
from awayrun.outcomes import Kind, Outcome, RunFacts
from awayrun.queue.row import Row
from awaysim.claude.run import Edit, Exit, Print, Run, Spend
from awaysim.claude.script import FakeClaude, Launch, read_launch
from awaysim.scenario.setup import Calendar
from support.scenarios import scenario_of

HOUR = 3600
ROW = Row("Q-01", "Work", check="grep -q done Q-01.txt")


class Seen(NamedTuple):
    outcome: Outcome
    facts: RunFacts
    exit_code: int | None
    spent_usd: float
    longest_silence: float


class Bench:
    def __init__(self, text=""):
        scenario = scenario_of(text)
        self.calendar = Calendar.of(scenario)
        self.claude = FakeClaude(scenario, self.calendar.zone, self.calendar.moment)
        self.now = self.start = self.calendar.start
        self.files = {}

    def run(self, session="one", signal=None, after=inf, **launch):
        launch = Launch("work", ROW.id, session_id=session, wants_answer=True, **launch)
        run, deadline, silence = Run(self.claude, launch, ROW), self.now + after, 0
        actions = run.start(self.claude)
        while not any(isinstance(action, Exit) for action in actions):
            if self.now + run.delay > deadline:
                actions += run.signal(self.claude, signal)
                break
            # As a stub's state does between two steps.
            self.claude = pickle.loads(pickle.dumps(self.claude))
            self.now, silence = self.now + run.delay, max(silence, run.delay)
            actions += run.advance(self.claude, self.now)
        return self._read(actions, silence)

    def _read(self, actions, silence):
        reader, exit_code = OutputReader(), None
        for action in actions:
            if isinstance(action, Print):
                (reader.feed_stderr if action.to_stderr else reader.feed)(action.data)
            elif isinstance(action, Edit):
                self.files[action.path] = action.text
            elif isinstance(action, Exit):
                exit_code = action.code
        outcome = reader.finish(exit_code, self.now, self.calendar.zone)
        spent = sum(action.usd for action in actions if isinstance(action, Spend))
        return Seen(outcome, reader.facts, exit_code, spent, silence)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_each_ending_is_read_as_its_kind_and_then_the_script_is_over(kind):
    bench = Bench(f"claude: {{work: {{ends: {kind}, lasts: 0}}}}")
    assert bench.run(budget_usd=5, max_turns=50).outcome.kind == kind
    assert bench.run("two").outcome.kind == "ok"


def test_the_default_step_does_the_work_and_keeps_talking():
    bench = Bench("claude: {work: {takes: 2h, costs: 3, denied: git push}}")
    seen = bench.run()
    assert bench.files == {"Q-01.draft": None, "Q-01.txt": "done\n"}
    assert bench.now - bench.start == pytest.approx(2 * HOUR)
    assert seen.longest_silence <= 300
    assert (seen.facts.answer["status"], seen.facts.own_cost_usd) == ("done", 3)
    assert seen.facts.denials == ["Bash: git push"]
    assert seen.facts.windows["five_hour"] == (0.03, bench.start + 1 + 5 * HOUR)


def test_spending_meets_the_limit_and_a_resume_pays_only_for_the_rest():
    bench = Bench("account: {plan: {five_hour: 6}}\nclaude: {work: {costs: 10}}")
    first = bench.run()
    assert (first.outcome.kind, first.spent_usd) == ("limit", 6)
    assert bench.run(resumed=True).spent_usd == 0
    bench.now = first.outcome.resets_at
    second = bench.run(resumed=True)
    assert (second.outcome.kind, second.facts.own_cost_usd) == ("ok", 4)
    assert second.facts.session_cost_usd == 10


@pytest.mark.parametrize(
    ("signal", "exit_code", "reported", "saved"),
    [("interrupt", 0, 5, 10), ("terminate", 143, None, 10), ("kill", -9, None, 5)],
)
def test_only_an_interrupt_reports_cost_and_a_kill_loses_it(signal, exit_code, reported, saved):
    bench = Bench("claude: {work: {costs: 10}}")
    seen = bench.run(signal=signal, after=300)
    assert (seen.outcome.kind, seen.exit_code) == ("killed", exit_code)
    assert seen.facts.session_cost_usd == reported
    assert seen.facts.token_cost_usd == pytest.approx(4, rel=0.01)
    assert bench.run(resumed=True).facts.session_cost_usd == saved


def test_a_hang_can_ignore_an_interrupt():
    bench = Bench("claude: {work: {ends: hang, ignores: interrupt}}")
    assert bench.run(signal="interrupt", after=HOUR).exit_code is None


def test_a_step_that_is_ended_in_its_silence_is_used_up():
    bench = Bench("claude: {work: {silent: 2h}}")
    assert bench.run(signal="kill", after=HOUR).spent_usd == 0
    assert bench.run("two").longest_silence <= 300


def test_caps_are_enforced_after_each_response_and_count_one_process():
    bench = Bench("claude: {work: {costs: 10}}")
    over_budget = bench.run(budget_usd=2.5)
    assert (over_budget.outcome.kind, over_budget.spent_usd) == ("budget", 3)
    out_of_turns = bench.run(resumed=True, max_turns=2)
    assert (out_of_turns.outcome.kind, out_of_turns.spent_usd) == ("max_turns", 2)


def test_unknown_and_reused_session_ids_are_usage_errors():
    bench = Bench()
    assert bench.run(resumed=True).facts.session_is_gone
    bench.run()
    assert "already in use" in bench.run().outcome.reason


@pytest.mark.parametrize(
    ("how", "stated"),
    [
        ("reset_as: epoch", HOUR + 30),
        ("reset_as: text", HOUR),
        ("reset_as: none", None),
        ("reset_off_by: 2h", 3 * HOUR + 30),
        ("reset_as: text, reset_off_by: 3d", 73 * HOUR),
    ],
)
def test_a_reset_is_stated_as_the_account_says(how, stated):
    bench = Bench(
        f"zone: Asia/Kolkata\naccount: {{troubles: {{kind: limit, lasts: 1h30s}}, {how}}}"
    )
    assert bench.run().outcome.resets_at == (stated and bench.start + stated)


def test_a_models_limit_spares_the_others_and_uses_up_no_step():
    bench = Bench("account: {used: {opus: 1}, resets: {opus: +2d}}\nclaude: {work: {costs: 7}}")
    outcome = bench.run().outcome
    assert (outcome.scope, outcome.resets_at) == ("opus", bench.start + 48 * HOUR)
    assert bench.run("two", model="sonnet").spent_usd == 7
    assert bench.run("three", model="sonet").outcome.kind == "usage_error"


def test_with_two_windows_spent_the_later_reset_is_there_to_be_read():
    bench = Bench("account: {used: {five_hour: 1, seven_day: 1}}")
    assert bench.run().outcome.resets_at == bench.start + 96 * HOUR


def test_overage_serves_what_the_plan_would_refuse():
    seen = Bench("account: {used: {five_hour: 1}, overage: true}").run()
    assert (seen.outcome.kind, seen.facts.using_overage) == ("ok", True)


def test_an_api_key_shows_and_knows_no_windows():
    seen = Bench("account: {used: {five_hour: 1}}").run(has_api_key=True)
    assert (seen.outcome.kind, seen.facts.windows) == ("ok", {})
    assert seen.facts.api_key_source == "ANTHROPIC_API_KEY"


@pytest.mark.parametrize(
    ("lasts", "retries", "kind"),
    [("1m", True, "ok"), ("1m", False, "transient"), ("9m", True, "transient")],
)
def test_the_cli_rides_out_only_a_short_outage(lasts, retries, kind):
    bench = Bench(f"account: {{troubles: {{kind: transient, lasts: {lasts}}}}}")
    assert bench.run(retries=retries).outcome.kind == kind


def test_raw_output_replaces_the_stream():
    bench = Bench(
        "claude: {work: {stdout: 'Claude AI usage limit reached|1799233200', exit_code: 1}}"
    )
    seen = bench.run()
    assert (seen.outcome.kind, seen.outcome.resets_at, seen.facts.model) == (
        "limit",
        1799233200,
        "",
    )


def test_a_launch_is_read_from_its_command_line():
    argv = ["claude", "-p", "--resume", "id", "--max-turns", "7", "--max-budget-usd", "1.5"]
    env = {"AWAY_ROLE": "review", "AWAY_ROW": "Q-01", "ANTHROPIC_API_KEY": None}
    assert read_launch(argv, env) == Launch("review", "Q-01", "", "id", True, "", 7, 1.5)
