import json
import os
import subprocess
import sys

import pytest

from awayrun.outcomes import OUTCOMES
from awaysim.cli.main import main
from awaysim.scenario.dump import dump
from awaysim.scenario.load import load, parse
from awaysim.sweep import agent_faults, cheats, machine_faults, tally
from awaysim.sweep.families import EVERY_FAULT, FAMILIES, night_of
from awaysim.sweep.summary import summary_of
from awaysim.sweep.tally import tally_of
from support.scenarios import COSTLY_LIMIT


@pytest.fixture
def sweep(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        status = main(["sweep", "--jobs", "1", *words])
        printed = capsys.readouterr()
        return status, printed.out, printed.err

    return call


def test_a_clean_sweep_reports_every_family_and_writes_nothing(sweep, tmp_path):
    status, printed, _ = sweep("--nights", str(len(FAMILIES)), "--json")
    summary = json.loads(printed)
    assert (status, summary["nights"], summary["violations"]) == (0, len(FAMILIES), 0)
    assert list(summary["families"]) == list(FAMILIES)
    assert 0 <= summary["avoidable_idle_pct"] < 100
    assert 0 <= summary["repeated_spend_pct"] < 100
    assert list(tmp_path.iterdir()) == []


def test_the_result_does_not_depend_on_the_number_of_jobs(monkeypatch):
    monkeypatch.setattr(tally, "NIGHTS_PER_BATCH", 2)
    alone, shared = (summary_of(tally.sweep(range(5), jobs, False)) for jobs in (1, 2))
    assert alone == shared


def test_the_result_does_not_depend_on_the_hash_seed():
    program = (
        "from awaysim.cli.main import main; main('sweep --first-seed 9 --nights 4 --json'.split())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert json.loads(first)["nights"] == 4


def test_a_failure_is_shrunk_to_a_scenario_that_fails_likewise(sweep, monkeypatch, capsys):
    sound = OUTCOMES["limit"]
    monkeypatch.setitem(OUTCOMES, "limit", COSTLY_LIMIT)
    seed = next(seed for seed in range(100) if tally_of(seed).failures)
    status, printed, _ = sweep("--first-seed", str(seed), "--nights", "1", "--out", "failed")
    invariant = tally_of(seed).failures[0].violation.invariant
    assert status == 1
    assert f"replay: awaysim sweep --first-seed {seed} --nights 1" in printed
    assert len(load(f"failed/seed-{seed}.yaml").queue) <= 5
    assert main(["run", "failed"]) == 1
    assert f"violates “{invariant}” at" in capsys.readouterr().out
    monkeypatch.setitem(OUTCOMES, "limit", sound)
    assert main(["run", "failed"]) == 0


def test_what_is_never_reached_fails_the_sweep_on_request(sweep):
    assert sweep("--nights", "1")[0] == 0
    status, printed, _ = sweep("--nights", "1", "--reach-all", "--json")
    missing = json.loads(printed)["never_reached"]
    assert (status, "event revived" in missing, "event claimed" in missing) == (1, True, False)


def test_a_score_above_its_bound_fails_the_sweep(sweep):
    words = "--first-seed", "2", "--nights", "1", "--max-idle"
    idle = json.loads(sweep(*words, "100", "--json")[1])["idle_pct"]
    assert sweep(*words, str(idle))[0] == 0
    status, printed, _ = sweep(*words, str(idle - 0.001))
    assert (status, f"FAIL idle_pct is {idle}" in printed) == (1, True)


@pytest.mark.parametrize("words", ["--nights 0", "--first-seed -1", "--jobs 0"])
def test_a_number_out_of_range_is_refused(sweep, words):
    status, _, complaint = sweep(*words.split())
    assert (status, f"{words.split()[0]} must be" in complaint) == (1, True)


def test_a_night_is_a_valid_scenario_of_10_to_40_rows(sweep):
    for seed in range(len(FAMILIES) - 1, 6 * len(FAMILIES), len(FAMILIES)):
        night = night_of(seed)
        assert 10 <= len(night.queue) <= 40
        assert parse(dump(night).encode(), "night.yaml") == night
    assert parse(sweep("--nights", "1", "--print")[1].encode(), "night.yaml") == night_of(0)


def test_every_fault_belongs_to_a_family():
    defined = {
        value
        for module in (agent_faults, cheats, machine_faults)
        for name, value in vars(module).items()
        if getattr(value, "__module__", "") == module.__name__ and not name.startswith("_")
    }
    assert defined == set(EVERY_FAULT)
