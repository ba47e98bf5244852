"""A night that today's code worked replays with no difference. One that it did not, differs."""

import pytest

from awayrun.account import breaker
from awayrun.night import plan, state, verdict
from awayrun.outcomes import OUTCOMES
from awaysim.replay.decisions import is_decision
from awaysim.replay.fold import compare
from awaysim.scenario import library
from awaysim.scenario.load import load
from awaysim.sweep.families import night_of
from support.checkout import NIGHTS
from support.replays import change, recording_of, replay, replay_json, save_night
from support.repos import files_in
from support.scenarios import COSTLY_LIMIT, scenario_of

ROUGH = """
gates: none
queue: [{}, {}, {agent: stream-worker}]
claude:
  Q-01: {ends: limit, lasts: 20m}
  Q-02: [killed, {work: partial}]
events: [{do: kill, at: +47m}]
"""


def disagreement(scenario):
    if not (recording := recording_of(scenario)):
        return None
    agreed, difference = compare(recording, {})
    decisions = list(filter(is_decision, recording.events))
    return difference or (None if agreed == len(decisions) else (agreed, len(decisions)))


def test_every_packaged_scenario_replays():
    found = {name: disagreement(load(path)) for path, name in library.find([]).items()}
    assert len(found) > 100
    assert {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize("seed", range(20))
def test_random_nights_replay(seed):
    assert disagreement(night_of(seed)) is None


def test_the_recorded_nights_give_their_pinned_results(capsys):
    status, said = replay(capsys, "--pinned", NIGHTS)
    assert status == 0, said
    assert said.count("ok ") == sum(path.is_dir() for path in NIGHTS.iterdir()) >= 4


def test_a_replay_shows_both_nights_and_leaves_the_folder_alone(tmp_path, capsys):
    before = files_in(save_night(ROUGH, tmp_path))
    status, said = replay(capsys, tmp_path)
    assert status == 0
    assert "decisions agree" in said
    assert said.count("lane 1") == 2
    assert files_in(tmp_path) == before


def test_no_recorded_command_is_run(tmp_path, capsys):
    folder, trace = save_night("queue: [{check: 'true'}]", tmp_path / "night"), tmp_path / "ran"
    journal = folder / "journal.jsonl"
    assert '"true"' in journal.read_text()
    journal.write_text(journal.read_text().replace('"true"', f'"touch {trace.as_posix()}"'))
    assert replay(capsys, folder)[0] == 0
    assert not trace.exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("journal.jsonl", '"kind":"limit"', '"kind":"transient"', "kind=limit"),
        ("journal.jsonl", '"passed":false', '"passed":true', "Q-01 goes to review"),
        ("journal.jsonl", '"result":"retry"', '"result":"blocked"', "result=retry"),
        ("journal.jsonl", '"attempt":2', '"attempt":3', "attempt=2"),
        ("journal.jsonl", '"until":179', '"until":180', "sleeping until"),
        ("journal.jsonl", '"cost_usd":0.5', '"cost_usd":0.7', "cost_usd=0.5"),
        ("iter-002.json", '"status": "done"', '"status": "question"', "question"),
    ],
)
def test_a_tampered_record_differs(tmp_path, capsys, name, old, new, words):
    change(save_night(ROUGH, tmp_path) / name, old, new)
    status, said = replay(capsys, tmp_path)
    assert status == 1
    assert words in said.partition("The first difference")[2]


@pytest.mark.parametrize(
    ("module", "name", "value", "key"),
    [
        (state, "OUTCOMES", OUTCOMES | {"limit": COSTLY_LIMIT}, "paused"),
        (plan, "FIRST_BACKOFF_SECONDS", 60, "claimed"),
        (plan, "REVIEW_BUDGET_USD", 3, "launched"),
        (verdict, "_why_not_done", lambda *_: "it is not good enough", "landing"),
        (verdict, "outside_scope", lambda paths, _: paths, "checked"),
        (breaker, "LONG_WAIT_PROBE_SECONDS", 60, "launched"),
    ],
)
def test_a_changed_rule_differs(tmp_path, capsys, monkeypatch, module, name, value, key):
    save_night(ROUGH, tmp_path)
    monkeypatch.setattr(module, name, value)
    status, said = replay_json(capsys, tmp_path)
    assert (status, said["agrees"], said["today"]["estimated"]) == (1, False, True)
    assert said["differences"][0]["key"].startswith(key)
    assert replay(capsys, "--pinned", tmp_path)[0] == 1


@pytest.mark.parametrize(
    ("night", "changes", "recorded", "today"),
    [
        ("queue: 2", {"lanes": 2}, "launched", "launched"),
        ("queue: 2\nsettings: {WINDOW_CAP_USD: 0}", {"lanes": 2}, "ended", "lane_ready"),
        ("queue: 2\nsettings: {WINDOW_CAP_USD: 0, LANES: 2}", {"lanes": 1}, "claimed", None),
        ("queue: 1", {"lease_min": 5}, "ended", "interrupted"),
        ("queue: 1\nclaude: {Q-01: hang}", {"idle_min": 60}, "interrupted", None),
        ("queue: 1\nclaude: {Q-01: killed}", {"max_attempts": 1}, "settled", "settled"),
        ("queue: 2\nclaude: {Q-01: killed}", {"fail_max": 1}, "claimed", "closing"),
        ("queue: [{check: sleep 300}]", {"check_min": 1}, "checked", "checked"),
    ],
)
def test_a_changed_setting_is_found_at_the_first_event_that_it_touches(
    night, changes, recorded, today
):
    difference = compare(recording_of(scenario_of(night)), changes).difference
    assert difference.recorded["event"] == recorded
    assert (difference.today and difference.today["event"]) == today


def test_a_night_under_way_agrees_as_far_as_it_has_got(tmp_path, capsys):
    journal = save_night(ROUGH, tmp_path) / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 2])
    status, said = replay(capsys, tmp_path)
    assert status == 0
    assert "as far as the night has got" in said


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda night: (night / "iter-001.json").unlink(), "iter-001.json: is missing"),
        (lambda night: (night / "journal.jsonl").write_text("junk\n"), "no watchdog starts"),
        (lambda night: (night / "journal.jsonl").unlink(), "no iteration of away-run"),
        (lambda night: change(night / "journal.jsonl", '"v":1', '"v":2'), "journal format 1"),
        (lambda night: change(night / "journal.jsonl", '"start"', '"x"'), "damaged"),
        (lambda night: night.rename(night.with_name("gone")), "name a night's scratch folder"),
    ],
)
def test_unreadable_input_exits_2(tmp_path, capsys, spoil, words):
    spoil(folder := save_night(ROUGH, tmp_path / "night"))
    status, said = replay(capsys, folder)
    assert status == 2
    assert words in said


def test_the_page_draws_both_nights(tmp_path, capsys):
    page = tmp_path / "page.html"
    assert replay(capsys, save_night(ROUGH, tmp_path / "a&b"), "--html", page)[0] == 0
    html = page.read_text(encoding="utf-8")
    assert html.index("As recorded") < html.index("s code")
    assert "a&amp;b" in html
