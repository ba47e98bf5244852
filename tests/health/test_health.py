"""`away health`, in an empty home with a scripted claude."""

import json
import time
from types import SimpleNamespace

import pytest

from awayrun import layout
from awayrun.account.breaker import Call
from awayrun.account.circuit import Circuit, circuit_file
from awayrun.commands.main import main
from awayrun.config.env_file import render_settings
from awayrun.errors import OperatorError
from awayrun.guard.jobs import Event
from awayrun.guard.machine import Machine
from awayrun.health import checks, checkup
from awayrun.nights import ArmedNights
from awayrun.outcomes import Outcome, RunFacts
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import Message
from awayrun.system.schedulers import backends
from support.guarding import OK_RESULT
from support.polling import eventually
from support.programs import shell_program
from support.real_processes import posix_only

HOUR = 3600
DAY = 24 * HOUR
LOGGED_IN = '{"loggedIn": true, "authMethod": "claude.ai"}'

pytestmark = posix_only


def claude(rig, login=LOGGED_IN, probe=f"echo '{OK_RESULT}'", version="2.1.358"):
    cases = f"--version) echo {version};; auth) echo '{login}';; *) {probe};;"
    rig.script("real", f'echo "$@" >>~/calls; case $1 in {cases} esac')


def probes(rig):
    return [call for call in rig.calls() if call.startswith("-p")]


def meet(outcome, caller="cron", model="", facts=None):
    call = Call(model, caller, time.time())
    Machine().circuit.update(lambda breaker: breaker.record(call, outcome, facts or RunFacts()))


def fire(rig, label, ages, exit_code=0):
    for age in ages:
        rig.jobs.record(label, Event(time.time() - age, "start"))
        rig.jobs.record(label, Event(time.time() - age, "end", exit_code))


@pytest.fixture
def health(rig, monkeypatch, capsys):
    """Returns the exit code and the problems by name. `report` is the whole JSON."""
    monkeypatch.setenv("CLAUDE_REAL_BIN", str(rig.real))
    monkeypatch.setattr(SystemFiles, "free_bytes", lambda *_: 50 << 30)
    # Its answer is cached, so no test with an empty PATH may ask first.
    if checks.sandbox_problem():
        monkeypatch.setattr(checks, "sandbox_problem", lambda: "")  # The lack is this machine's.
    claude(rig)
    rig.notify_script()

    def run(*options):
        exit_code = main(["health", "--json", *options])
        run.report = json.loads(capsys.readouterr().out)
        problems = [check for check in run.report["checks"] if check["level"] != "fine"]
        assert all(check["fix"] for check in problems)
        return exit_code, {
            check["name"]: f"{check['summary']} {check['fix']}" for check in problems
        }

    return run


def test_it_needs_no_other_program_and_no_lock_stops_it(rig, health, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert health() == (0, {})
    claude(rig, login='{"loggedIn": false}')
    with SystemLocks().exclusive(f"{rig.state_file}.lock"):
        assert health() == (2, {"login": "not logged in claude auth login"})
    assert (probes(rig), rig.state_file.exists()) == ([], False)


def test_a_missing_claude_is_broken(rig, health):
    rig.real.unlink()
    exit_code, problems = health()
    assert (exit_code, list(problems)) == (2, ["claude"])


def test_an_old_claude_is_not_sent_auth_status_as_a_prompt(rig, health):
    claude(rig, version="2.0.76")
    assert (health()[0], rig.calls()) == (0, ["--version"])


def test_a_stray_key_is_named_but_not_shown(health, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    assert "unset ANTHROPIC_API_KEY" in health()[1]["api keys"]
    assert "dummy-key" not in str(health.report)


def test_a_leftover_clock_is_noticed_here_and_in_a_job(rig, health, monkeypatch):
    meet(Outcome("limit", "spent", "all", int(time.time()) + HOUR))
    rig.run("--job", "digest", "--", "true", now=int(time.time()))
    assert "the job digest" in health()[1]["clock"]
    monkeypatch.setenv("CLAUDE_GUARD_NOW", "4000000000")
    assert "this environment" in health("--notify")[1]["clock"]
    assert rig.state()["open_until"]


def test_the_breaker_and_a_nearly_spent_window_are_warnings(health):
    facts, reset = RunFacts(), int(time.time()) + HOUR
    facts.windows = {"five_hour": (1.0, reset), "seven_day": (0.4, reset), "over": (1.0, 1)}
    meet(Outcome("limit", "spent", "all", reset), facts=facts)
    exit_code, problems = health()
    assert (exit_code, list(problems)) == (1, ["breaker", "quota five_hour"])
    assert health.report["breaker"]["is_open"]


def test_a_long_silence_is_a_warning_and_is_told_once(rig, health):
    rig.state_file.write_text(json.dumps({"last_success": int(time.time()) - 47 * HOUR}))
    for _ in range(2):
        assert "47 h ago" in health("--notify")[1]["last success"]
    assert ["no success for 47 h" in notice for notice in rig.notices()] == [True]


def test_notify_sends_problems_once_and_nothing_when_all_is_fine(rig, health):
    health("--notify")
    claude(rig, login='{"loggedIn": false}')
    health("--notify")
    health("--notify")
    assert ["login: not logged in" in notice for notice in rig.notices()] == [True]


def test_jobs_are_overdue_against_their_declared_or_observed_interval(rig, health):
    fire(rig, "hourly", [5 * HOUR, 4 * HOUR, 3 * HOUR])
    fire(rig, "on time", [3 * HOUR, 2 * HOUR, HOUR])
    fire(rig, "office hours", [3 * DAY, 2 * DAY, DAY + HOUR, DAY, DAY - HOUR])
    fire(rig, "by hand", [DAY + 20, DAY + 10, DAY])
    rig.jobs.declare("new", interval_seconds=HOUR)
    assert list(health()[1]) == ["job hourly"]
    assert "observed interval of 1 h" in health()[1]["job hourly"]


def test_a_declared_job_that_never_fires_is_overdue(rig, health, monkeypatch):
    rig.jobs.declare("a", interval_seconds=HOUR)
    monkeypatch.setenv("CLAUDE_GUARD_NOW", str(int(time.time()) + 2 * HOUR))
    assert "declared interval" in health()[1]["job a"]


def test_skips_and_failures_are_counted_and_repeated_failure_is_broken(rig, health):
    fire(rig, "a", [30 * DAY, 40], exit_code=1)
    rig.jobs.record("a", Event(time.time() - 30, "skip"))
    assert health()[0] == 1
    fire(rig, "a", [20], exit_code=9)
    assert health()[0] == 2
    [job] = health.report["jobs"]
    assert [job[key] for key in ("runs", "skips", "failures", "last_exit_code")] == [2, 1, 2, 9]


def test_an_armed_night_is_alive_dead_or_over(rig, health):
    env_path, locks = rig.home / "away.env", SystemLocks()
    places = dict.fromkeys(("WORKTREE", "RUN_DIR", "SCRATCH"), rig.home)
    env_path.write_text(render_settings(places | {"STOP_AT": "8h"}))
    armed = ArmedNights(str(rig.home), SystemFiles())
    for path in (env_path, rig.home / "cleaned.env"):
        armed.remember(str(path))
    exit_code, problems = health()
    assert exit_code == 2 and f"away watchdog {env_path}" in problems[f"night {rig.home}"]
    assert locks.try_hold(f"{rig.home}/watchdog.pidlock")
    assert health() == (0, {})
    locks.release(f"{rig.home}/watchdog.pidlock")
    (rig.home / "STOP").touch()
    assert health() == (0, {})
    armed.forget(str(env_path))
    assert armed.list() == [str(rig.home / "cleaned.env")]


@pytest.mark.parametrize(("free", "exit_code"), [(500 << 20, 1), (1 << 20, 2)])
def test_a_filling_disk_is_noticed(health, monkeypatch, free, exit_code):
    monkeypatch.setattr(SystemFiles, "free_bytes", lambda *_: free)
    assert health()[0] == exit_code


def test_having_no_channel_is_a_warning(rig, health, monkeypatch):
    (rig.home / layout.NOTIFY_SCRIPT).unlink()
    monkeypatch.setenv("PATH", "")
    assert layout.NOTIFY_URLS_FILE in health()[1]["notifier"]


def test_an_undelivered_message_is_shown_and_tried_again(rig, health):
    rig.outbox.add(Message("Title", "", time.time(), (), 9, time.time(), "it was down"))
    assert "it was down" in health()[1]["notifier"]
    assert len(eventually(rig.notices)) == 1


def test_a_test_message_reports_what_the_channel_said(rig, health):
    assert (health("--test-notification")[0], len(rig.notices())) == (0, 1)
    rig.notify_script("exit 4")
    assert "exited with 4" in health("--test-notification")[1]["test message"]


def test_recover_closes_what_its_probes_disprove(rig, health):
    meet(Outcome("auth", "Not logged in"), caller="launchd")
    meet(Outcome("limit", "spent", "opus", int(time.time()) + DAY), model="opus")
    assert health()[0] == 2
    assert health("--recover") == (0, {})
    assert ["--model opus" in probe for probe in probes(rig)] == [False, True]


def test_recover_leaves_it_open_when_the_probe_fails(rig, health):
    meet(Outcome("limit", "spent", "all", int(time.time()) + DAY))
    claude(rig, probe="echo 'API Error: 529 Overloaded'; exit 1")
    assert list(health("--recover")[1]) == ["probe", "breaker"]


@pytest.mark.parametrize(
    "hold", [lambda b: b.open_by_hand(HOUR, "holiday"), lambda b: b.hold_for_overage(None)]
)
def test_recover_spends_nothing_under_a_manual_hold_or_on_overage(rig, health, hold):
    Machine().circuit.update(hold)
    assert "--reset" in health("--recover")[1]["probe"]
    assert (probes(rig), health.report["breaker"]["is_open"]) == ([], True)


def test_the_table_shows_each_fix_and_no_control_character(rig, health, capsys):
    fire(rig, "a\x1b[2Jb", [10], exit_code=1)
    assert main(["health"]) == 1
    table = capsys.readouterr().out
    assert "fix: Read its output" in table and table.endswith("health: warning\n")
    assert "\x1b" not in table


def test_a_task_that_no_daemon_will_fire_is_a_warning(health, fake_crontab, monkeypatch, capsys):
    monkeypatch.setattr(backends, "is_cron_running", lambda: False)
    assert health() == (0, {})
    main(["job", "add", "digest", "--every", "1h", "--", "true"])
    capsys.readouterr()
    assert "no cron daemon" in health()[1]["scheduler"]
    monkeypatch.setattr(backends, "is_cron_running", lambda: True)
    assert health() == (0, {})


def test_a_job_shows_who_paid_and_how_much(rig, health):
    init = '{"type":"system","subtype":"init","apiKeySource":"ANTHROPIC_API_KEY"}'
    paid = '{"type":"result","subtype":"success","result":"Done.","total_cost_usd":2.5}'
    claude(rig, probe=f"echo '{init}'; echo '{paid}'")
    rig.run("--job", "a", "--", "claude", "-p")
    assert "paid by ANTHROPIC_API_KEY ($2.50)" in health()[1]["job a"]
    rig.run("--job", "a", "--", "claude", "-p", env={"CLAUDE_GUARD_BILLING": "api"})
    assert health() == (0, {})
    assert health.report["jobs"][0]["cost_usd_by_payer"] == {"ANTHROPIC_API_KEY": 5}


def test_firings_skipped_behind_a_run_that_hangs_are_counted(rig, health):
    rig.jobs.record("a", Event(time.time() - 3 * HOUR, "start"))
    for _ in range(2):
        rig.run("--job-skipped", "a")
    assert "2 skipped (2 because the last run had not ended)" in health()[1]["job a"]
    rig.jobs.record("a", Event(time.time(), "end", 0))
    assert health() == (0, {})


def test_a_timeout_shows_although_the_job_went_on(rig, health):
    fire(rig, "a", [1])
    rig.jobs.record("a", Event(time.time(), "call", 124, "timeout"))
    assert "timed out" in health()[1]["job a"]


def codex_meets(outcome):
    machine = Machine()
    path = circuit_file(machine.circuit.path, "codex")
    sent = []
    notifier = SimpleNamespace(send=lambda title, body, key: sent.append(f"{title} {body}"))
    circuit = Circuit(path, machine.files, machine.locks, machine.clock, notifier)
    circuit.update(lambda it: it.record(Call("", "night", time.time() - 1), outcome, RunFacts()))
    return sent


def test_codexs_breaker_has_its_own_advice_and_recovers_without_claude(capsys, monkeypatch):
    monkeypatch.setattr(checkup, "find_claude", not_installed)
    monkeypatch.setenv("CODEX", "awaysim-claude")
    (notice,) = codex_meets(Outcome("auth", "Your token has expired"))
    assert "`codex login`" in notice and "claude" not in notice
    assert main(["health"]) == 2
    assert "`codex login`" in capsys.readouterr().out
    assert main(["health", "--recover", "--json"]) < 2
    found = {
        each["name"]: each["summary"] for each in json.loads(capsys.readouterr().out)["checks"]
    }
    assert (found["codex probe"], found["codex breaker"]) == ("passed", "closed")


def test_no_key_pays_for_a_probe_of_codex(capsys, monkeypatch, home):
    codex = shell_program(home / "codex", 'echo "$1" >>~/calls; echo Logged in using an API key')
    monkeypatch.setenv("CODEX", str(codex))
    codex_meets(Outcome("auth", "Your token has expired"))
    main(["health", "--recover"])
    assert "it would be paid by" in capsys.readouterr().out
    assert (home / "calls").read_text() == "login\n"


def not_installed(_env):
    raise OperatorError("claude is not installed")
