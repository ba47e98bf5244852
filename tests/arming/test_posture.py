"""Arming saves the posture and says what the sandbox leaves out. No night falls back by itself."""

import json

import pytest

from support.operator import STUB
from support.programs import put_on_path, python_program
from support.real_processes import linux_only
from support.repos import commit, write

pytestmark = pytest.mark.usefixtures("sandbox")


def break_sandbox(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path / "broken", "bwrap", "echo 'bwrap: denied' >&2; exit 1")


@linux_only
def test_a_sandbox_that_fails_later_stops_the_night(operator, monkeypatch, tmp_path):
    operator.write_queue("write a.txt")
    operator.arm()
    env_file = operator.scratch() / "away.env"
    assert "PERMISSIONS='sandbox'" in env_file.read_text()
    break_sandbox(monkeypatch, tmp_path)
    assert "bwrap: denied" in operator.away("watchdog", env_file, status=1)
    assert "a night needs it" in operator.away("health", status=2)
    assert not operator.launches()


@linux_only
def test_with_no_sandbox_arming_needs_a_choice_but_a_dry_run_does_not(
    operator, monkeypatch, tmp_path
):
    break_sandbox(monkeypatch, tmp_path)
    operator.write_queue("write a.txt")
    refusal = operator.arm(status=1)
    assert "--permissions allowlist" in refusal and "apparmor_parser" in refusal
    assert "UNCONFINED" in operator.arm("--dry-run", "--permissions", "allowlist")
    operator.arm(CLAUDE="awaysim-claude")
    env_file = operator.scratch() / "away.env"
    operator.away("watchdog", env_file, status=1)
    operator.away("watchdog", env_file, CLAUDE="awaysim-claude", AWAY_NO_SLEEP="1")


def test_a_claude_that_is_too_old_for_the_sandbox_is_refused(operator, tmp_path):
    operator.claude = python_program(tmp_path / "old", STUB.replace("2.1.358", "2.1.200"))
    operator.write_queue("write a.txt")
    assert "claude update" in operator.arm("--dry-run", status=1)
    operator.arm("--dry-run", "--permissions", "allowlist")


def test_the_plan_names_hooks_servers_and_variables_that_are_left_out(operator):
    def hook(line):
        return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": line}]}]}})

    servers = json.dumps({"mcpServers": {"docs": {"command": "docs"}}})
    commit(operator.repo, {".claude/settings.json": hook("sh format.sh"), ".mcp.json": servers})
    write(operator.home, {".claude/settings.json": hook("notify --token=decoy-1")})
    operator.write_queue("write a.txt")
    plan = operator.arm("--dry-run", "--allow-hook", "format", "--allow-mcp", "db", A_TOKEN="decoy")
    assert "`sh format.sh` runs OUTSIDE" in plan and "`notify …` is left out" in plan
    assert "--allow-mcp docs" in plan and "db matches no server" in plan
    assert "Withheld     A_TOKEN" in plan and "decoy" not in plan


def test_the_trial_names_the_option_for_a_hidden_file_or_variable(operator):
    write(operator.home, {"data/prices.csv": "1\n"})
    commit(operator.repo, {"try.sh": "cat ~/data/prices.csv && echo ${SHOP_TOKEN:?not set}\n"})
    operator.write_queue("write a.txt")
    options = ["--suite", "sh try.sh"]
    for more in (["--readable", f"{operator.home}/data/prices.csv"], ["--pass-env", "SHOP_TOKEN"]):
        assert " ".join(more) in operator.arm(*options, status=1, SHOP_TOKEN="decoy")
        options += more
    assert "it passes" in operator.arm(*options, SHOP_TOKEN="decoy")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("pytest.skip()", "PROVES NOTHING (every test was skipped)"),
        ("assert 0", "FAILS already (exit 1: test_a.py::test_a"),
    ],
)
def test_the_trial_judges_the_suite_as_the_night_does(operator, body, said):
    commit(operator.repo, {"test_a.py": f"import pytest\ndef test_a():\n    {body}\n"})
    operator.write_queue("write a.txt")
    assert said in operator.arm("--suite", "pytest -q")


def test_a_login_that_changes_in_the_night_starts_no_run(operator, tmp_path):
    operator.write_queue("write a.txt")
    operator.arm()
    paid = python_program(tmp_path / "paid", STUB.replace('"subscriptionType"', '"apiProvider"'))
    output = operator.away("watchdog", operator.scratch() / "away.env", status=1, CLAUDE=str(paid))
    assert "the provider max" in output and not operator.launches()
    assert operator.rows()["Q-01"]["attempts"] == 0
