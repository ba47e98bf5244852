"""Nights that away-run recorded."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from awayrun.queue.table import Queue
from awaysim.replay.away_run import read_log
from awaysim.replay.result import read_night
from awaysim.replay.steps import Steps
from support.checkout import NIGHTS
from support.replays import change, replay, replay_json


@pytest.fixture
def rough(tmp_path):
    return shutil.copytree(NIGHTS / "away-run-rough", tmp_path / "rough")


def test_the_zone_comes_from_the_costs(rough):
    assert read_night(rough).zone.utcoffset(None) == timedelta(hours=1)


def test_a_night_across_the_end_of_summer_time_keeps_its_order():
    starts = ["00:30:00", "01:40:00", "01:10:00", "02:30:00"]
    epochs = [
        datetime(2026, 10, 24, 23, 30, tzinfo=UTC).timestamp() + m * 60 for m in (0, 70, 100, 180)
    ]
    log = (
        "2026-10-25 00:30:00 | watchdog up (pid 1); branch away/x; hard stop 2026-10-25 07:00:00\n"
    )
    for n, start in enumerate(starts, 1):
        log += f"2026-10-25 {start} | iteration {n} starting: phase=item mode=normal\n"
        log += f"2026-10-25 {start} | iteration {n} rc=0 60s kind=ok orch=ok x cost=$1 turns=1\n"
    read = read_log(log, "".join(f"{at:.0f} 1\n" for at in epochs), "watchdog.log")
    assert [each.started_at for each in read.iterations] == epochs


def test_the_rows_worked_out_match_the_mornings_attempts(rough):
    recording = read_night(rough)
    rows = [Steps(recording).row_of(launch) for launch in recording.state.launches.values()]
    morning = Queue.parse((rough / "queue.after.md").read_bytes(), "", UTC).rows
    assert {row.id: rows.count(row.id) for row in morning} == {r.id: r.attempts for r in morning}


def test_it_says_what_is_gained_and_what_is_not(rough, capsys):
    status, said = replay(capsys, rough)
    assert status == 1
    assert "iteration 5 (Q-04) met a limit, which cost its row an attempt" in said
    assert "This watchdog waits 2 s" in said
    assert "5 min of its lead is lost" in said
    _, told = replay_json(capsys, rough)
    assert (told["recorded"]["attempts"], told["today"]["attempts"]) == (11, 9)
    assert told["today"]["spend_usd"] == pytest.approx(told["recorded"]["spend_usd"], abs=0.02)
    assert told["recorded"]["ended_at"] - told["today"]["ended_at"] == pytest.approx(60, abs=10)


def test_a_night_with_no_check_and_no_trouble_agrees(tmp_path, capsys):
    calm = shutil.copytree(NIGHTS / "away-run-calm", tmp_path / "calm")
    queue = calm / "queue.before.md"
    queue.write_bytes(queue.read_bytes().replace(b"`", b""))
    assert replay(capsys, calm)[0] == 0


def test_output_that_away_run_misread_is_pointed_out(rough, capsys):
    change(rough / "watchdog.log", "1155s kind=limit", "1155s kind=error")
    assert "iteration 2 (Q-02) was read as error; it is limit" in replay(capsys, rough)[1]


def test_a_cap_that_away_run_overshot_holds(rough, capsys):
    change(rough / "away.env", "WINDOW_CAP_USD=40", "WINDOW_CAP_USD=20")
    assert "iteration 4 (Q-03) passed a cap" in replay(capsys, rough)[1]


def test_the_mornings_queue_serves_when_the_armed_one_is_gone(rough, capsys):
    (rough / "queue.before.md").unlink()
    (rough / "queue.after.md").rename(rough / "queue.md")
    assert replay(capsys, "--pinned", rough)[0] == 0


def test_with_no_queue_the_rows_are_those_that_runs_named(rough, capsys):
    (rough / "queue.before.md").unlink()
    _, told = replay_json(capsys, rough)
    assert (told["today"]["done"], told["today"]["blocked"]) == (6, 1)


def test_without_its_costs_a_night_is_refused(rough, capsys):
    (rough / "costs.tsv").unlink()
    status, said = replay(capsys, rough)
    assert status == 2
    assert "costs.tsv" in said
