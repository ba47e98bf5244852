import json
import os
import shlex

import pytest

from awayrun.commands.main import main
from awayrun.system.schedulers.port import default_scheduler
from support.polling import eventually
from support.programs import put_on_path
from support.real_processes import posix_only

pytestmark = posix_only


@pytest.fixture(autouse=True)
def table(fake_crontab, awkward, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path / "bin", "claude", 'echo "stub claude: $*"')
    monkeypatch.chdir(awkward)
    return fake_crontab


@pytest.fixture
def job(capsys):
    def run(line):
        try:
            exit_code = main(["job", *shlex.split(line)])
        except SystemExit as usage:
            exit_code = usage.code
        return exit_code, "".join(capsys.readouterr())

    return run


def listed(job):
    return {each["label"]: each for each in json.loads(job("list --json")[1])}


def fire(job, label):
    default_scheduler().start_now(f"awayjob-{label}")
    eventually(lambda: (listed(job)[label]["last_event"] or {}).get("kind") == "end")
    with open(listed(job)[label]["log"], encoding="utf-8") as log:
        return log.read()


def test_jobs_are_added_listed_and_removed_with_one_health_check(job, table):
    assert job("add digest --every 1h --wait -- echo hi")[0] == 0
    assert job("add '朝 の %d' --at 6:30pm --catch-up -- true")[0] == 0
    assert job("add digest --every 2h --wait -- echo hi")[1].startswith("Replaced digest in cron")
    assert [(j["interval_seconds"], j["on_open"]) for j in listed(job).values()] == [
        (7200, "wait"),
        (86400, "catch-up"),
    ]
    assert "朝 の %d: daily at 18:30\n" in job("list")[1]
    assert "30 18 * * * " in table.read_text()
    assert job("remove digest") == (0, "Removed digest.\n")
    assert table.read_text().count("away health --notify") == 1
    job("remove '朝 の %d'")
    assert (table.read_text(), listed(job)) == ("", {})


@pytest.mark.parametrize(
    "line",
    ["x --every 1h -- echo a -- -b", "--every 1h x -- echo a -- -b", "x --every 1h echo a -- -b"],
)
def test_a_job_runs_its_whole_command_however_it_was_typed(job, line):
    assert job(f"add {line}")[0] == 0
    assert fire(job, "x") == "a -- -b\n"


def test_a_job_finds_claude_through_the_guard(job):
    job("""add x --every 1h -- sh -c '"$CLAUDE" --version; readlink "$(command -v claude)"'""")
    answer, bare_claude = fire(job, "x").splitlines()
    assert answer == "stub claude: --version"
    assert os.path.basename(bare_claude) == "claude-quota-guard"


def test_no_secret_is_written(job, awkward, table, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-credential")
    assert "ANTHROPIC_API_KEY is not passed" in job("add x --every 1h -- claude -p hi")[1]
    assert job("add y --every 1h -- env GH_TOKEN=dummy-credential true")[0] == 1
    written = [table, *(path for path in awkward.rglob("*") if path.is_file())]
    assert not any(b"dummy-credential" in path.read_bytes() for path in written)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("add x --every 1h", "COMMAND"),
        ("add x --every 1h --", "COMMAND"),
        ("add x -- true", "--every"),
        ("add x --every 7m -- true", "6m or 8m"),
        ("add x --every hourly -- true", "like 90m"),
        ("add x --at 25:00 -- true", "such as 06:00"),
        ("add x --at 'monday 06:00' -- true", "such as 06:00"),
        ("add x --at 8h -- true", "such as 06:00"),
        ("add '' --at 06:00 -- true", "cannot be a label"),
        ("add x --every 1h -- 'make | tee log'", "sh -c"),
        ("add x --every 1h --timeout soon -- true", "--timeout: "),
        ("remove x", "no job is called"),
    ],
)
def test_a_mistake_is_refused_with_advice_and_schedules_nothing(job, table, line, advice):
    exit_code, output = job(line)
    assert exit_code in (1, 2)
    assert advice in output
    assert not table.exists()


def test_a_job_deleted_from_the_crontab_is_shown_as_gone(job, table):
    job("add x --every 1h -- true")
    table.write_text("")
    assert "gone from the scheduler" in job("list")[1]
    assert listed(job)["x"]["next_firing"] is None


def test_a_script_that_is_not_executable_gets_the_fix_for_that(job, awkward):
    (awkward / "n.sh").write_text("#!/bin/sh\n")
    exit_code, shown = job("add d --at 6am -- ./n.sh")
    assert exit_code == 1 and "chmod +x ./n.sh" in shown


@pytest.mark.parametrize(("given", "seconds"), [("2h", 7200), ("90", 90), ("0", 0)])
def test_a_jobs_timeout_reaches_its_calls(job, given, seconds):
    line = f"add x --every 1h --timeout {given} -- printenv CLAUDE_GUARD_TIMEOUT_SECONDS"
    assert "  timeout  " in job(line)[1]
    assert fire(job, "x") == f"{seconds}\n"


def test_a_firing_behind_a_run_that_has_not_ended_is_logged(job, awkward):
    job("add x --every 1h -- sh -c 'until [ -e go ]; do sleep 0.05; done'")
    try:
        for reason in ("", "still-running"):
            default_scheduler().start_now("awayjob-x")
            eventually(
                lambda why=reason: (listed(job)["x"]["last_event"] or {}).get("reason") == why
            )
    finally:
        (awkward / "go").touch()
    eventually(lambda: listed(job)["x"]["last_event"]["kind"] == "end")
