"""`--set` and `--export`."""

import pytest

from awaysim.cli.main import main
from awaysim.scenario.load import load
from support.checkout import NIGHTS
from support.replays import replay, replay_json, save_night
from support.repos import files_in

FOUR_ROWS = """
queue: 4
settings: {LANES: 1}
claude: {work: {takes: 30m, costs: 4, turns: 40, times: always}}
"""
SECRETS = """
gates: none
settings: {SUITE: "echo hush-suite", BOOTSTRAP: "echo hush-boot", WRITABLE: /hush, TOKEN: hush}
files: {hush/code.py: "hush = 1"}
queue:
  - {id: hush-1, item: "hush item", check: "grep -q hush hush.txt", default: hush, scope: "hush*"}
  - {id: hush-2, agent: stream-worker, after: hush-1, model: hush-opus, evidence: hush}
  - {id: hush-3, item: hush, agent: discover}
  - {id: hush-4, status: claimed, claimed_by: hush, lease_until: "2027-01-04 23:30"}
claude:
  hush-1:
    - {ends: limit, lasts: 40m}
    - {answer: {question: "hush?", summary: hush}, denied: hush}
  hush-2: [{ends: error, says: hush, stderr: hush}, {banner: hush, answer: {follow_on: hush}}]
  review hush-2: {answer: {verdict: send_back, summary: hush}}
  hush-3: {answer: {rows: [{item: hush found, check: echo hush-suite}]}}
jobs: [{label: hush, every: 30m}]
events:
  - {do: add_row, at: +5m, row: {id: hush-5, item: hush}}
  - {do: kill, at: +70m}
"""


def test_a_setting_that_never_mattered_changes_nothing(tmp_path, capsys):
    status, said = replay_json(capsys, save_night(FOUR_ROWS, tmp_path), "--set", "MAX_ATTEMPTS=5")
    assert (status, said["today"]["estimated"]) == (0, False)


def test_two_lanes_halve_the_night_and_that_is_marked_as_an_estimate(tmp_path, capsys):
    status, said = replay_json(capsys, save_night(FOUR_ROWS, tmp_path), "--set", "LANES=2")
    assert (status, said["today"]["estimated"], said["today"]["done"]) == (1, True, 4)
    assert said["recorded"]["ended_at"] - said["today"]["ended_at"] == pytest.approx(3600, abs=30)
    assert "LANES=2 (estimated)" in replay(capsys, tmp_path, "--set", "LANES=2")[1]


@pytest.mark.parametrize(
    ("setting", "done"), [("NIGHT_CAP_USD=9", 2), ("STOP_AT=80m", 2), ("MAX_TURNS=5", 0)]
)
def test_a_tighter_setting_leaves_rows_undone(tmp_path, capsys, setting, done):
    status, said = replay_json(capsys, save_night(FOUR_ROWS, tmp_path), "--set", setting)
    assert (status, said["today"]["done"]) == (1, done)


def test_a_limit_resets_when_it_did_however_early_it_is_met(tmp_path, capsys):
    save_night("queue: 3\nclaude: {Q-03: {ends: limit, lasts: 2h}}", tmp_path)
    _, said = replay_json(capsys, tmp_path, "--set", "LANES=3")
    assert said["today"]["ended_at"] == pytest.approx(said["recorded"]["ended_at"], abs=30)


def test_rows_that_the_night_never_reached_are_named_as_guesses(tmp_path, capsys):
    save_night(FOUR_ROWS.replace("LANES: 1", "LANES: 1, NIGHT_CAP_USD: 8.5"), tmp_path)
    _, said = replay(capsys, tmp_path, "--set", "NIGHT_CAP_USD=50")
    assert "Never reached, so taken to succeed in 10 min for $1: Q-03, Q-04" in said


@pytest.mark.parametrize(
    ("setting", "words"),
    [("LANES=0", "from 1 to"), ("LANES", "KEY=VALUE"), ("CLAUDE=x", "BUDGET_USD")],
)
def test_a_bad_setting_exits_2(tmp_path, capsys, setting, words):
    status, said = replay(capsys, save_night("queue: 1", tmp_path), "--set", setting)
    assert status == 2
    assert words in said


def test_an_export_passes_and_holds_nothing_that_anyone_wrote(tmp_path, capsys):
    night, file = save_night(SECRETS, tmp_path / "night"), tmp_path / "bug.yaml"
    assert "hush" in files_in(night)["journal.jsonl"]
    status, said = replay(capsys, night, "--export", file)
    assert status == 0
    assert "otherwise" not in said
    text = file.read_text(encoding="utf-8")
    for secret in ("hush", "/home", "worktrees", "0000-4000"):
        assert secret not in text
    scenario = load(file)
    assert [step.ends for step in scenario.claude["Q-01"]] == ["limit", "ok", "ok"]
    assert {"kill", "add_row"} <= {event.do for event in scenario.events}
    assert main(["run", str(file)]) == 0


@pytest.mark.parametrize("night", sorted(p.name for p in NIGHTS.iterdir() if p.is_dir()))
def test_each_recorded_night_exports_to_stdout(tmp_path, capsys, night):
    assert main(["replay", str(NIGHTS / night), "--export"]) == 0
    out, err = capsys.readouterr()
    assert not err
    (tmp_path / "night.yaml").write_text(out, encoding="utf-8")
    assert main(["run", str(tmp_path / "night.yaml")]) == 0
