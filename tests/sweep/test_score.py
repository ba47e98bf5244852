import ast
import re
from pathlib import Path
from typing import get_args

import pytest

from awayrun.night import plan, state
from awaysim import sweep
from awaysim.memory.runner import simulate
from awaysim.sweep.check import INVARIANTS
from awaysim.sweep.score import Idleness, Repetition, shorter_value
from awaysim.sweep.truth import Exemption, Truth
from support.checkout import ROOT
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
        ("queue: 1\nevents: [{do: open_breaker, at: 0s, lasts: 1h}]", {}),
        ("queue: 2\nevents: [{do: reboot, at: 1s}]", {"dead watchdog": 1}),
        (
            "queue: 3\nclaude: {Q-01: {ends: limit, lasts: 10m, reset_off_by: 30h}}",
            {"ended early": 30},
        ),
        ("queue: 1\naccount: {troubles: {kind: billing, lasts: 10m}}", {"probe after billing": 2}),
    ],
)
def test_only_time_in_which_work_was_possible_is_idle(text, expected):
    assert idle_minutes(text) == expected


def test_a_lane_that_is_left_unused_is_unexplained_idle(monkeypatch):
    text = "queue: 2\nsettings: {LANES: 2}"
    assert idle_minutes(text) == {}
    monkeypatch.setattr(plan, "STAGGER_SECONDS", 300)
    assert idle_minutes(text) == {"unexplained": 5}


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
        ("probe after billing", 0.2, 0, 120),
        ("probe after billing", 0.05, 0, None),
        ("probe after auth", 5, 0, 60),
        ("idle timeout", 5, 300, 360),
        ("idle timeout", 5, 880, None),
        ("queue lock", 5, 0, None),
    ],
)
def test_a_shorter_value_needs_a_cost_and_must_be_safe(cause, pct, silence, expected):
    assert shorter_value(cause, pct, silence) == expected


def test_the_observer_imports_none_of_the_watchdogs_rules():
    paths = [path for path in Path(sweep.__file__).parent.rglob("*.py") if path.name != "tally.py"]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert len(modules) > 20
    assert [each for each in modules if re.match(r"awayrun\.(night|account|engines)", each)] == []


def test_an_exemption_is_counted_in_place_of_a_violation():
    text = "queue: 1\nevents: [{do: fill_disk, at: 1m}]"
    truth = Truth(INVARIANTS)
    simulate(scenario_of(text), truth)
    assert (truth.violations, truth.exemptions["disk trouble"] > 0) == ([], True)


def test_the_manual_lists_every_exemption():
    page = (ROOT / "docs/sweeps.md").read_text(encoding="utf-8")
    assert [name for name in get_args(Exemption) if f"| {name} |" not in page] == []
