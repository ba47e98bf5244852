"""Settings from options, the last night, the environment, the repository and the user's file."""

import json
import re
from pathlib import Path

import pytest

from awayrun.arming.arm_plan import plan_trial, save_settings
from awayrun.arming.preflight import setting_notes
from awayrun.commands.options import load_night
from awayrun.errors import OperatorError
from support.programs import python_program
from support.repos import DATE, commit, git, write

SHARED = ".claude/project-workflow.json"
OWN = ".config/awayrun/away.env"


@pytest.fixture
def draw(operator):
    def draw(shared=None, own=None, **options):
        if shared is not None:
            text = shared if isinstance(shared, str) else json.dumps(shared, indent=1)
            write(operator.repo, {SHARED: text})
        write(operator.home, {OWN: f"CLAUDE='{operator.claude}'\n{own or ''}"})
        return plan_trial(operator.repo.as_posix(), options)

    return draw


def test_each_layer_beats_those_below_it(draw, monkeypatch):
    monkeypatch.setenv("LANES", "3")
    monkeypatch.setenv("FAIL_MAX", "3")
    shared = {"lanes": 2, "fail_max": 2, "max_turns": 2}
    settings = draw(shared, "LANES=1 FAIL_MAX=1 MAX_TURNS=1 IDLE_MIN=1", LANES="4").settings
    assert (settings.lanes, settings.fail_max, settings.max_turns, settings.idle_min) == (
        4,
        3,
        2,
        1,
    )


@pytest.mark.parametrize(
    ("shared", "field", "value"),
    [
        ({"Allow-Port": [5432, "6379"]}, "allow_port", (5432, 6379)),
        ({"ALLOW_PORT": 5432}, "allow_port", (5432,)),
        ({"allow_port": []}, "allow_port", ()),
        ({"allow_port": None}, "allow_port", (80,)),
        ({"allow_overage": True}, "allow_overage", True),
        ({"budget_usd": 2.5}, "budget_usd", 2.5),
        ({"copy": ["web/.env", "my certs"]}, "copy", ("web/.env", "my certs")),
        ({"suite": ""}, "suite", ""),
        ({"bootstrap": "npm ci"}, "bootstrap", "npm ci"),
        ({"bootstrap": ["npm", "ci"]}, "bootstrap", None),
    ],
)
def test_json_values_have_their_natural_types(draw, operator, shared, field, value):
    write(operator.repo, {"web/.env": "", "my certs/a": ""})
    assert getattr(draw(shared, "ALLOW_PORT=80 SUITE=a BOOTSTRAP=b").settings, field) == value


def test_other_tools_keys_are_ignored(draw, monkeypatch):
    monkeypatch.delenv("PERMISSIONS", raising=False)
    shared = {"base_branch": "dev", "worktrees": "../w", "worktree": "x", "check": "make lint"}
    shared |= {"permissions": {"allow": []}, "copy": [{"from": "a"}], "review": {"lanse": 1}}
    shared |= {"$schema": "x", "test_command": "make", "backlog": True, "language": "ja"}
    assert list(draw(shared).given) == ["CLAUDE"]


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('"lanse": 2', "did you mean lanes?"),
        ('"allowPorts": [1]', "did you mean allow_port?"),
        ('"budget": 10', "did you mean budget_usd?"),
        ('"project_dir": "docs"', "did you mean projects_dir?"),
        ('"away": {"lanes": 2}', "move lanes to the top level"),
        ('"lanes": true', "whole number"),
        ('"lanes": [2]', "single value"),
        ('"suite": false', "must be text"),
        ('"suite": "tools\\bin"', "control character"),
        ('"allow_host": ["*"]', "would open too much"),
        ('"copy": ["../x"]', "inside the repository"),
        ('"copy": [".env"]', "COPY names .env"),
        ('"MAX-TURNS": 2', "on line 2 too"),
        ('"base": "gone"', "no branch gone"),
        ('"billing": "api"', "set NIGHT_CAP_USD"),
        ('"claude": "git"', "only a claude that is installed outside"),
    ],
)
def test_a_mistake_in_the_repositorys_file_names_its_line(draw, member, cause):
    with pytest.raises(OperatorError, match=f"{SHARED}:3: .*{re.escape(cause)}"):
        draw(f'{{\n"max_turns": 9,\n{member},\n"other": {{"lanes": "}}"}}\n}}')


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("LANSE=2", "did you mean LANES?"),
        ("EDITOR=vi", "is not a setting"),
        ("LANES=many", "whole number"),
        ("SCRATCH=/tmp", "a single night"),
    ],
)
def test_a_mistake_in_the_users_file_names_its_line(draw, line, cause):
    with pytest.raises(OperatorError, match=f"{OWN}:2: .*{re.escape(cause)}"):
        draw(own=line)


def test_a_repository_cannot_put_its_own_program_in_claudes_place(draw, operator):
    program = python_program(operator.repo / "claude", "")
    with pytest.raises(OperatorError, match="installed outside"):
        draw({"claude": f"./{program.name}"})
    assert Path(draw({"claude": str(operator.claude)}).settings.claude) == operator.claude


@pytest.mark.parametrize(
    ("shared", "own", "options", "lanes"),
    [
        ({"allow_port": 5432}, "LANES=3", {}, 1),
        ({"allow_port": 5432, "lanes": 2}, "", {}, 2),
        ({"lanes": 2}, "ALLOW_PORT=5432", {}, 2),
        ({"allow_port": 5432, "lanes": 2}, "", {"ALLOW_PORT": "80"}, 1),
        ({"allow_port": 5432}, "LANES=3", {"ALLOW_PORT": ""}, 3),
    ],
)
def test_a_port_beats_only_the_lanes_of_weaker_layers(draw, shared, own, options, lanes):
    assert draw(shared, own, **options).settings.lanes == lanes


def test_the_plan_shows_what_each_file_set(operator, monkeypatch):
    monkeypatch.delenv("PERMISSIONS", raising=False)
    shared = {"suite": "true " * 900, "permissions": "bypass", "allow_overage": True}
    write(operator.repo, {SHARED: json.dumps(shared, indent=1)})
    write(operator.home, {OWN: "BUDGET_USD=5"})
    operator.write_queue("write a.txt")
    plan = operator.arm("--dry-run")
    assert re.search(f"from {SHARED}: .*PERMISSIONS=bypass", plan)
    assert f"from ~/{OWN}: BUDGET_USD=5" in plan
    assert "uncommitted" not in plan
    assert f"turns the sandbox off ({SHARED}:3)" in plan
    assert f"allows paid extra usage ({SHARED}:4)" in plan
    assert "sandbox off" not in operator.arm("--dry-run", "--permissions", "allowlist")


def test_a_password_in_a_url_is_neither_kept_nor_shown(draw):
    plan = draw(own="ALLOW_HOST=https://me:decoy@example.com/simple")
    shown = f"{plan.env} {list(setting_notes(plan))}"
    assert "example.com" in shown
    assert "decoy" not in shown


def test_a_linked_worktrees_own_file_is_read(draw, operator):
    draw({"lanes": 2})
    linked = operator.repo.parent / "linked"
    git(operator.repo, "worktree", "add", "-qb", "labels", str(linked))
    places = (operator.repo.as_posix(), {}, linked.as_posix())
    assert plan_trial(*places).settings.lanes == 2
    write(linked, {SHARED: '{"lanes": 3, "prompt_template": "p.md"}'})
    settings = plan_trial(*places).settings
    assert (settings.lanes, Path(settings.prompt_template)) == (3, linked / "p.md")


@pytest.mark.parametrize("has_record", [True, False])
def test_carry_over_keeps_what_was_chosen_and_reads_the_files_afresh(operator, has_record):
    write(operator.repo, {SHARED: json.dumps({"fail_max": 2} if has_record else {})})
    operator.write_queue("write a.txt")
    operator.arm("--budget-usd", "7", "--suite", "", "--idle-min", "4")
    operator.away("disarm")
    env = operator.scratch() / "away.env"
    edited = env.read_text().replace("LEASE_MIN=90", "LEASE_MIN=45")
    env.write_text(edited if has_record else re.sub("FILLED_IN=.*", "", edited))
    shared = {"fail_max": 8, "max_turns": 8, "budget_usd": 8, "lease_min": 8, "suite": "false"}
    write(operator.repo, {SHARED: json.dumps(shared)})
    assert "--stop-at" in operator.away("arm", "--no-register", "--carry-over", status=1)
    plan = operator.arm("--carry-over", "--idle-min", "6", BUDGET_USD="9")
    assert f"from night {DATE}: BUDGET_USD=7" in plan
    settings = load_night(str(operator.scratch(f"{DATE}-2") / "away.env")).settings
    assert (settings.budget_usd, settings.suite, settings.lease_min) == (7, "", 45)
    assert (settings.fail_max, settings.max_turns, settings.idle_min) == (8, 8, 6)
    assert settings.scratch.endswith("-2-run")


def test_saved_settings_are_read_back_and_the_rest_of_the_file_stays(draw, operator):
    write(operator.repo, {SHARED: '{\n\t"Max-Turns": 1,\n\t"other": {"名": [1]}\n}'})
    values = {"MAX_TURNS": "9", "BUDGET_USD": "5", "ALLOW_PORT": "5432;80", "SUITE": ""}
    values |= {"WRITABLE": f"{operator.home}/.npm", "ALLOW_HOST": "https://me:decoy@a.org/x"}
    values |= {"STOP_AT": "07:00", "PROMPT_TEMPLATE": str(operator.repo / "p.md")}
    typed = plan_trial(operator.repo.as_posix(), values | {"CLAUDE": str(operator.claude)})
    text = Path(save_settings(operator.repo.as_posix(), values)).read_text(encoding="utf-8")
    assert text.startswith('{\n\t"Max-Turns": 9,\n\t"other": {\n\t\t"名"')
    saved = json.loads(text)
    assert (saved["writable"], saved["allow_host"]) == (["~/.npm"], ["a.org"])
    assert (saved["stop_at"], saved["prompt_template"]) == ("07:00", "p.md")
    assert draw().settings._replace(stop_at=0) == typed.settings._replace(stop_at=0)


def test_nothing_is_saved_without_options_or_with_a_bad_one(operator):
    save_settings(operator.repo.as_posix(), {})
    with pytest.raises(OperatorError, match="LANES must be"):
        save_settings(operator.repo.as_posix(), {"SUITE": "make", "LANES": "0"})
    assert not (operator.repo / ".claude").exists()


def test_the_users_file_may_name_copies_that_this_repository_lacks(draw, operator):
    write(operator.repo, {".env": "A=decoy"})
    assert draw(own="COPY=.env,.envrc").settings.copy == (".env",)


def test_an_opening_in_the_sandbox_stands_out_once_it_is_committed(draw, operator):
    assert "THE REPOSITORY" not in str(list(setting_notes(draw({"allow_port": 80}))))
    commit(operator.repo, {SHARED: '{"allow_port": 80}'})
    assert "THE REPOSITORY lets the sandbox reach" in str(list(setting_notes(draw())))


def test_init_in_a_linked_worktree_adds_to_the_file_that_it_reads(operator):
    assert "STOP_AT is wrong" in operator.away("init", "--stop-at", "soon", status=1)
    operator.away("init", "--max-turns", "9")
    checkout, operator.repo = operator.repo, operator.repo.parent / "linked"
    git(checkout, "worktree", "add", "-qb", "labels", str(operator.repo))
    operator.away("init", "--stop-at", "3h")
    assert json.loads((checkout / SHARED).read_text()) == {"max_turns": 9, "stop_at": "3h"}
    operator.away("add", "write a.txt", "--check", "test -f a.txt")
    assert "(3.0 h)" in operator.away("run", "--dry-run")
