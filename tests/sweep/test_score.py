import pytest

from awayrun.night import plan, state
from awaysim.memory.runner import simulate
from awaysim.sweep.score import Idleness, Repetition, shorter_value
from awaysim.sweep.truth import Truth
from support.scenarios import scenario_of


def books_of(text):
    truth = Truth((Idleness, Repetition))
    simulate(scenario_of(text), truth)
    return truth


def idle_minutes(text):
    idle = books_of(text).listener(Idleness).idle
    return {cause: minutes for cause, ms in idle.items() if (minutes := round(ms / 60_000))}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("queue: 3", {}),
        ("queue: 1\nclaude: {Q-01: {ends: limit, lasts: 2h}}", {}),
        ("queue: 4\nsettings: {NIGHT_CAP_USD: 2}", {}),
        ("queue: 1\nevents: [{do: suspend, at: +1m, lasts: 2h}]", {}),
        ("queue: 1\nclaude: {Q-01: hang}", {"idle timeout": 15}),
        ("queue: 1\nclaude: {Q-01: budget}", {"budget lease": 80}),
        (
            "queue: 1\nclaude: {Q-01: {ends: limit, lasts: 10m, reset_off_by: 3h}}",
            {"probe after late reset": 20},
        ),
        ("queue: 1\naccount: {troubles: {kind: billing, lasts: 10m}}", {"probe after billing": 20}),
    ],
)
def test_only_time_in_which_work_was_possible_is_idle(text, expected):
    assert idle_minutes(text) == expected


def test_a_lane_that_is_left_unused_is_avoidable_idle(monkeypatch):
    text = "queue: 2\nsettings: {LANES: 2}"
    assert idle_minutes(text) == {}
    monkeypatch.setattr(plan, "STAGGER_SECONDS", 300)
    assert idle_minutes(text) == {"avoidable": 5}


def test_work_is_repeated_only_if_its_session_is_not_resumed(monkeypatch):
    text = "queue: 1\nclaude: {Q-01: {ends: limit, costs: 3}}"
    assert books_of(text).listener(Repetition).repeated.total() == 0
    take_in = state.RowState.take_in

    def forgets_the_session(record, launch):
        take_in(record, launch)
        record.session = ""

    monkeypatch.setattr(state.RowState, "take_in", forgets_the_session)
    assert books_of(text).listener(Repetition).repeated == {"work": 3_000_000}


@pytest.mark.parametrize(
    ("cause", "pct", "silence", "expected"),
    [
        ("probe after billing", 0.5, 0, 360),
        ("probe after billing", 0.05, 0, None),
        ("probe after outage", 5, 0, 60),
        ("idle timeout", 5, 300, 360),
        ("idle timeout", 5, 880, None),
        ("queue lock", 5, 0, None),
    ],
)
def test_a_shorter_value_needs_a_cost_and_must_be_safe(cause, pct, silence, expected):
    assert shorter_value(cause, pct, silence) == expected
