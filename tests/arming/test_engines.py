"""Arming examines each engine, and its plan tells of caps, lanes, models and the forecast."""

import json

import pytest

from awayrun.arming.arm_plan import plan_trial
from awayrun.arming.detecting import ProjectScan
from awayrun.system.schedulers.records import task_environment
from support.programs import put_on_path, shell_program
from support.real_processes import posix_only
from support.repos import commit

pytestmark = posix_only

# It passes arming's trials until there is a file `broken` in the home folder.
CODEX = """case "$*" in
  --version) echo codex-cli 0.177.4;;
  "login status") cat ~/login 2>/dev/null || echo Logged in using ChatGPT;;
  *00000000-0000-*) test -f ~/broken && echo "error: unexpected argument" || echo no rollout found;;
  *) exec awaysim-claude "$@";;
esac"""
BOTH = ("--engines", "claude,codex", "--permissions", "bypass")


@pytest.fixture
def codex(tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path / "bin", "codex", CODEX)
    return tmp_path / "bin/codex"


def fact(plan, label):
    return next(line[13:] for line in plan.splitlines() if line.startswith(f"{label:13}"))


def test_the_plan_tells_the_defaults(operator):
    operator.write_queue("write a.txt")
    plan = operator.arm("--dry-run")
    assert "$40 in the 5-hour window that you wake up to" in fact(plan, "Caps")
    assert "at most 25% of the week" in fact(plan, "Quota")
    assert fact(plan, "Model").endswith("default effort; no subagents")
    assert fact(plan, "Forecast").startswith("none")
    assert "odex" not in plan


def test_the_plan_tells_what_was_chosen(operator):
    operator.write_queue("write a.txt")
    options = "--window-cap-usd 15 --allow-port 5432 --models sonnet,opus"
    plan = operator.arm("--dry-run", *options.split())
    assert "$15 in any 5 h, with your other nights" in fact(plan, "Caps")
    assert "1, since lanes would share the service on ALLOW_PORT" in fact(plan, "Lanes")
    assert "sonnet, then opus for a row that fails" in fact(plan, "Model")
    options = "--allow-overage --permissions bypass --subagents --effort high"
    plan = operator.arm("--dry-run", *options.split())
    assert "$40 in any 5 h" in fact(plan, "Caps")
    assert "1, since lanes would share ports without the sandbox" in fact(plan, "Lanes")
    assert "high effort; subagents allowed" in fact(plan, "Model")


def test_codex_alone_needs_no_claude(operator, codex):
    operator.write_queue(("write a.txt", "test -f awaysim-stub-Q-01.txt", ""))
    operator.claude = "not-installed"
    plan = operator.away("run", *operator.options("--engines", "codex", *BOTH[2:]))
    assert "$" not in fact(plan, "Caps") + fact(plan, "Spend") and "1 verified" in plan
    assert f"CODEX='{codex}'" in (operator.scratch() / "away.env").read_text()
    assert "$0.00" not in operator.away("history") + operator.away("status", "--all")


def test_what_would_stop_codex_is_refused_at_arming(operator, codex):
    operator.write_queue("write a.txt")
    assert "install Codex" in operator.arm(*BOTH, "--codex", "absent", status=1)
    assert "list of commands" in operator.arm(*BOTH[:3], "allowlist", status=1)
    (operator.home / "broken").touch()
    assert "does not accept awayrun's command line" in operator.arm(*BOTH, status=1)
    (operator.home / "login").write_text("Not logged in")
    assert "codex is not logged in; run `codex login`" in operator.arm(*BOTH, status=1)
    (operator.home / "login").write_text("Logged in using an API key")
    said = operator.arm(*BOTH, "--billing", "api", "--night-cap-usd", "5", status=1)
    assert "codex would bill an API key" in said and not operator.worktree().exists()


def test_an_engine_that_breaks_after_arming_is_left_out(operator, codex):
    operator.write_queue("write a.txt")
    operator.arm("--engines", "codex,claude", *BOTH[2:])
    (operator.home / "broken").touch()
    assert "does not accept" in operator.away("health", status=2)
    said = operator.away("watchdog", operator.scratch() / "away.env")
    assert "goes on without codex" in said and "engine=codex" not in said
    assert operator.rows()["Q-01"]["status"] == "done"


def test_a_run_that_skips_its_waits_never_gets_the_real_codex(operator, codex):
    operator.write_queue("write a.txt")
    assert "set CODEX" in operator.arm(*BOTH, status=1, AWAY_NO_SLEEP="1")


def test_rows_and_models_must_fit_the_engines(operator):
    rows = ("a | codex |", "b | gemini |", "c | | gpt-5", "d | claude | opus")
    table = "".join(f"| Q-{n} | {row} |\n" for n, row in enumerate(rows, 1))
    operator.queue.write_text(f"| id | item | engine | model |\n|-|-|-|-|\n{table}")
    said = operator.arm("--models", "sonnet,o3", status=1)
    assert "tonight.md:3: Q-1 is pinned to codex, which ENGINES does not name" in said
    assert "tonight.md:4: Q-2 has the unknown engine 'gemini'" in said
    assert "Q-3" not in said  # A gateway may serve its model to claude.
    assert "MODELS names o3, a model of codex" in said and "3 problem(s)" in said


def test_a_rows_engine_is_added_edited_and_carried_over(operator, codex):
    operator.away("add", "write a.txt", "--engine", "claude")
    operator.away("edit", "Q-01", "--engine", "codex")
    assert "a model of claude" in operator.away("edit", "Q-01", "--model", "opus", status=1)
    operator.away("arm", "--no-register", "--stop-at", "2h", *BOTH)
    operator.away("disarm")
    operator.away("arm", "--no-register", "--stop-at", "2h", "--carry-over")
    assert "engine: codex" in operator.away("queue")


def test_a_night_refuses_a_new_row_for_an_engine_that_it_lacks(operator):
    operator.write_queue("write a.txt")
    operator.arm()
    assert "does not name" in operator.away("add", "b", "--engine", "codex", status=1)


def test_a_repository_cannot_bring_in_codex_unseen(operator, codex, sandbox):
    operator.write_queue("write a.txt")
    operator.away("init", *BOTH, "--lanes", "auto", "--models", "sonnet,opus")
    assert "THE REPOSITORY sends your code to codex" in operator.arm("--dry-run")
    shell_program(operator.repo / "tools/codex", "touch ~/ran")
    settings = {"engines": ["codex"], "codex": "tools/codex"}
    commit(operator.repo, {".claude/project-workflow.json": json.dumps(settings)})
    assert "only a codex that is installed outside it" in operator.arm(status=1)
    assert not (operator.home / "ran").exists()


def test_a_task_keeps_codexs_home():
    assert task_environment({"CODEX_HOME": "/srv/codex"})["CODEX_HOME"] == "/srv/codex"


def test_the_next_night_has_a_forecast_from_history(operator):
    operator.work("write a.txt")
    operator.write_queue("write b.txt", "write c.txt")
    assert fact(operator.arm(), "Forecast").startswith("all 2 rows, by about ")
    assert json.loads(operator.away("status", "--json"))["forecast"]["rows"] == 2
    (path,) = operator.home.rglob("summary.json")
    summary = json.loads(path.read_text())
    del summary["pace"], summary["tokens"]
    path.write_text(json.dumps(summary))
    plan = operator.arm("--dry-run")
    assert fact(plan, "Forecast").startswith("none") and "damaged" not in plan


def test_a_login_outside_the_home_folder_is_hidden_from_checks(operator):
    setup = ProjectScan(
        plan_trial(str(operator.repo), {"CLAUDE": str(operator.claude)})
    ).setup_plan()
    setup.settings = setup.settings._replace(exported={"CODEX_HOME": "/opt/codex"})
    assert "/opt/codex/auth.json" in setup.confinement("lane").private
