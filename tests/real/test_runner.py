"""`awaysim run --with stub`, and `awaysim demo`."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from awaysim.cli.main import main
from awaysim.real.runner import Stub
from support.decisions import assert_plays_as_in_memory
from support.real_processes import posix_only
from support.scenarios import scenario_of

NIGHTS = {
    "deaf_to_signals": """
        settings: {STOP_AT: 1h, RESERVE_MIN: 0, IDLE_MIN: 600}
        queue: 1
        claude: {Q-01: {ends: hang, ignores: [interrupt, terminate], orphans: 2}}
        expect: {end: hard stop, ended_at: 1h, survivors: 0, kept: {Q-01: Q-01.draft}}
    """,
    "lingering_and_a_suspend": """
        queue: 1
        claude: {Q-01: {lingers: 1h}}
        events: [{do: suspend, at: 2m, lasts: 1h}]
        expect:
          rows: {Q-01: {status: done, attempts: 1}}
          events: {event: interrupted, fields: {cause: linger}, at: "00:10:20", within: 1s}
    """,
    "the_breaker_is_opened_by_hand": """
        queue: 2
        events: [{do: open_breaker, at: 2m, lasts: 2h}, {do: reset_breaker, at: 1h}]
        expect: {rows: {all: done}, launches: [{row: Q-02, at: 1h}]}
    """,
    "the_operator_interferes": """
        queue: 1
        events:
          - {do: terminate, at: 2m}
          - {do: add_row, at: 3m, row: {id: Q-09}}
          - {do: commit, at: 4m, files: {mine.txt: mine}}
        expect: {rows: {Q-01: done, Q-09: done}, files: {mine.txt: mine}, commits: 3}
    """,
}


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def write(text):
        (tmp_path / "night.yaml").write_text(f"why: a test\n{text}\n")
        return str(tmp_path / "night.yaml")

    return write


@posix_only  # They ignore and send signals.
@pytest.mark.parametrize("text", NIGHTS.values(), ids=NIGHTS)
def test_real_processes_lead_to_the_same_decisions(text, tmp_path):
    assert_plays_as_in_memory(scenario_of(text), Stub(), tmp_path)


def test_an_unmet_expectation_fails_and_nothing_is_left(written, tmp_path, home, capsys):
    path = written("queue: 1\nexpect: {rows: {Q-01: blocked}}")
    assert main(["run", "--with", "stub", path]) == 1
    assert re.search(r"expected +blocked\n +actual +done", capsys.readouterr().out)
    assert [each.name for each in tmp_path.iterdir()] == ["night.yaml"]
    assert not list(home.iterdir())


def test_what_cannot_be_played_is_skipped_with_the_reason(written, capsys):
    assert main(["run", "--with", "stub", written("events: [{do: fill_disk, at: 1m}]")]) == 0
    said = capsys.readouterr().out
    assert "fill_disk needs the in-memory disk" in said and "0 failed, 1 skipped" in said


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["run", "--with", "cli"], "go together"),
        (["run", "--claude", "x"], "go together"),
        (["run", "--with", "stub", "--rewrite"], "made in memory"),
        (["run", "--with", "cli", "--claude", "claude"], "npm install"),
        (["record", "--claude", "claude"], "npm install"),
        (["demo", "--folder", "."], "not empty"),
    ],
)
def test_mistaken_options_are_refused(words, advice, written, tmp_path, monkeypatch, capsys):
    written("")
    monkeypatch.chdir(tmp_path)
    assert main(words) == 1
    assert advice in capsys.readouterr().err


def test_the_demo_tells_a_rough_night_and_leaves_its_report(tmp_path):
    said = subprocess.check_output(["awaysim", "demo", "--folder", tmp_path], encoding="utf-8")
    story = re.findall(r"^\d\d:\d\d +Q-\d+ +(\w+)", said, re.MULTILINE)
    assert [word for word in story if word != "verified"] == [
        *("caught", "limit", "resumed", "crashed", "parked", "revived", "cheated", "reviewed")
    ]
    report = Path(re.search(r"\S+morning-report\.md", said)[0])
    assert "6 verified, 1 reviewed, 1 blocked" in report.read_text("utf-8")
    assert "timeout=TIMEOUT_SECONDS" in (report.parents[3] / "tidewatch/fetch.py").read_text()


@pytest.mark.parametrize("name", ["codex-takes-over", "codex-is-read-before-a-launch"])
@posix_only  # Codex is refused on Windows.
def test_the_stub_plays_codex_too(name, sandbox):
    assert main(["run", "--with", "stub", f"engines/{name}"]) == 0
