"""Nights on small projects, with real git, Python, npm and the sandbox. Nothing is downloaded."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from support.checkout import ROOT
from support.operator import STUB
from support.programs import python_program, shell_program
from support.real_processes import posix_only
from support.repos import DATE, commit, files_in, git, write

pytestmark = [posix_only, pytest.mark.usefixtures("sandbox")]
CASES = ROOT / "fixtures/cases"
BRANCH = f"away/{DATE}"
# The row "run NAME" runs the script of that name in the home folder, as the agent's work.
RUNS_A_SCRIPT = STUB.replace(
    "elif task :=",
    """elif task := re.match(r"# work \\S+\\s+run (\\S+)", prompt):
    os.system(f"sh {home}/{task[1]} >> {home}/agent.log 2>&1")
elif task :=""",
)


@pytest.fixture(autouse=True)
def offline(operator, tmp_path, monkeypatch):
    operator.claude = python_program(tmp_path / "runs-a-script", RUNS_A_SCRIPT)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("npm_config_offline", "true")


def editable_project(operator):
    commit(operator.repo, {"src/jars/__init__.py": "COUNT = 1\n", ".gitignore": ".venv\n"})
    subprocess.run(["sh", CASES / "editable-setup.sh"], cwd=operator.repo, check=True)
    shutil.copy(CASES / "editable-agent.sh", operator.home / "breaks")
    return operator.repo / ".venv"


def activate(venv, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("PATH", str(venv / "bin"), prepend=os.pathsep)


@pytest.mark.parametrize(
    ("python", "is_active", "options"),
    [
        ("python", True, ()),
        (".venv/bin/python", False, ()),
        ("{venv}/bin/python", False, ()),
        ("python", True, ("--bootstrap", "true")),
        ("python", True, ("--bootstrap", "")),
    ],
)
def test_a_check_imports_the_lanes_code(operator, monkeypatch, python, is_active, options):
    venv = editable_project(operator)
    python = python.format(venv=venv)
    if is_active:
        activate(venv, monkeypatch)
    write(operator.home, {"mends": "echo 'COUNT = 2' > src/jars/__init__.py"})
    operator.work(
        ("run breaks", f"{python} tests/test_count.py", ""),
        ("run mends", f"{python} -c 'import jars; assert jars.COUNT == 2'", ""),
        options=options,
    )
    broken, mended = operator.rows().values()
    assert "ZeroDivisionError" in broken["evidence"] and mended["status"] == "done"


def test_a_script_of_the_users_environment_starts_the_lanes_python(operator, monkeypatch):
    venv = editable_project(operator)
    (venv / "bin/count").write_text(f"#!{venv}/bin/python\nimport jars\n")
    (venv / "bin/count").chmod(0o755)
    activate(venv, monkeypatch)
    operator.work(("run breaks", "count", ""))
    assert "ZeroDivisionError" in operator.rows()["Q-01"]["evidence"]


def test_a_search_path_into_the_checkout_leads_into_the_lane(operator, monkeypatch):
    commit(operator.repo, {"src/jars/__init__.py": "COUNT = 1\n"})
    shutil.copy(CASES / "editable-agent.sh", operator.home / "breaks")
    monkeypatch.setenv("PYTHONPATH", str(operator.repo / "src"))
    operator.work(("run breaks", "python3 tests/test_count.py", ""))
    assert "ZeroDivisionError" in operator.rows()["Q-01"]["evidence"]


def test_a_project_with_no_environment_gets_one_that_imports_its_source(operator):
    files = {"pyproject.toml": '[project]\nname = "jars"\nversion = "1"\n'}
    files |= {
        "src/jars/__init__.py": "COUNT = 1\n",
        "tests/test_a.py": "import jars\ndef test(): ...",
    }
    commit(operator.repo, files)
    write(operator.home, {"mends": "echo 'COUNT = 2' > src/jars/__init__.py"})
    shown = operator.work(("run mends", "python -c 'import jars; assert jars.COUNT == 2'", ""))
    assert "python -m pytest (it passes" in shown
    assert git(
        operator.repo, "diff", "--name-only", "main", BRANCH, "--", ":!my-projects"
    ).split() == ["src/jars/__init__.py"]


@pytest.mark.skipif(not shutil.which("npm", path=os.defpath), reason="needs npm")
def test_a_lane_gets_node_modules_of_its_own(operator):
    manifest = (CASES / "needs-modules.package.json").read_text()
    commit(operator.repo, {"package.json": manifest, ".gitignore": "node_modules\n"})
    modules = operator.repo / "node_modules"
    shell_program(modules / "jartest/run", "echo 1 passed")
    package = {"name": "jartest", "version": "1.0.0", "bin": {"jartest": "run"}}
    write(modules, {"jartest/package.json": json.dumps(package), ".bin/.keep": ""})
    (modules / ".bin/jartest").symlink_to("../jartest/run")
    before = files_in(modules)
    write(operator.home, {"edits": "echo 'echo edited' >> node_modules/jartest/run; touch a.js"})
    assert "npm test (it passes" in operator.work(("run edits", "npm test && test -f a.js", ""))
    assert operator.rows()["Q-01"]["status"] == "done" and files_in(modules) == before


def test_a_lane_gets_the_ignored_files_that_are_listed(operator):
    check = (CASES / "needs-env.sh").read_text()
    commit(operator.repo, {"check.sh": check, ".gitignore": ".env\n"})
    write(operator.repo, {".env": "PANTRY_DB=decoy\n"})
    operator.write_queue(("write a.txt", "sh check.sh a.txt", ""))
    assert "--copy .env" in operator.away("run", *operator.options(), status=1)
    assert not operator.worktree().parent.exists()
    commit(operator.repo, {".worktreeinclude": ".env\n"})
    operator.away("run", *operator.options())
    assert "a.txt" in operator.files_on(BRANCH) and ".env" not in operator.files_on(BRANCH)


def test_a_check_that_needs_a_folder_outside_its_lane_is_refused_with_the_fix(operator):
    (cache := operator.home / ".cache/tool").mkdir(parents=True)
    commit(operator.repo, {"check.sh": 'touch "$HOME/.cache/tool/lock" && test -f a.txt\n'})
    operator.write_queue(("write a.txt", "sh check.sh", ""))
    assert f"--writable {cache}" in operator.away("run", *operator.options(), status=1)
    assert operator.launches() == [] and git(operator.repo, "branch", "--list", "away/*") == ""
    operator.away("run", *operator.options("--writable", cache))
    assert "a.txt" in operator.files_on(BRANCH)


def test_a_suite_that_needs_a_local_service_is_refused_with_the_port(operator):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connects = (
            "import socket\nsocket.create_connection(('127.0.0.1', int(open('port').read())))"
        )
        make = f"test:\n\t{sys.executable} db.py\n"
        commit(operator.repo, {"db.py": connects, "port": f"{port}\n", "Makefile": make})
        operator.write_queue("write a.txt")
        shown = operator.arm(status=1)
    assert f"--allow-port {port}" in shown and "ConnectionRefusedError" in shown


def test_what_the_trial_leaves_in_the_lane_is_no_rows_work(operator):
    operator.work(("write a.txt", "touch litter && test -f a.txt", ""))
    assert "a.txt" in operator.files_on(BRANCH) and "litter" not in operator.files_on(BRANCH)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "none was found"),
        (("--suite", ""), "turned off"),
        (("--suite", "false"), "FAILS already"),
    ],
)
def test_the_plan_says_plainly_that_no_suite_protects_the_rows(operator, options, said):
    operator.write_queue("write a.txt")
    assert said in operator.arm(*options)


def test_a_makefile_whose_tools_are_missing_gives_way_to_the_usual_suite(operator):
    files = {"Makefile": "test:\n\tno-such-docker run\n", "setup.cfg": ""}
    commit(operator.repo, files | {"test_a.py": "def test(): ..."})
    operator.work("write a.txt")
    journal = (operator.scratch() / "journal.jsonl").read_text()
    assert '"purpose":"suite","command":"python -m pytest"' in journal


def test_a_lack_found_at_night_costs_one_launch_and_the_morning_gives_the_fix(operator):
    commit(operator.repo, {"lint.sh": "no-such-linter .\n"})
    rows = [(f"write {name}", f"test -f {name} && sh lint.sh", "") for name in ("a.txt", "b.txt")]
    operator.work(*rows, "write c.txt", options=("--no-gates",))
    assert [(row["status"], row["attempts"]) for row in operator.rows().values()] == [
        *[("blocked", 0)] * 2,
        ("done", 1),
    ]
    launched = [launch["env"].get("AWAY_ROW") for launch in operator.launches()]
    assert launched == ["Q-01", "Q-03", None]
    for shown in (operator.away("report"), operator.away("status")):
        assert "no-such-linter is missing" in " ".join(shown.split()) and "away answer" not in shown


def test_a_program_that_only_the_agents_change_calls_is_the_rows_failure(operator):
    write(operator.home, {"slips": "echo no-such-linter > lint.sh"})
    operator.work(("run slips", "sh lint.sh", ""), options=("--no-gates", "--max-attempts", "2"))
    assert operator.rows()["Q-01"]["attempts"] == 2


def test_a_changed_manifest_sets_the_lane_up_again_in_the_sandbox(operator):
    setup = 'mkdir -p deps; cp requirements.txt deps/; touch "$HOME/ran-on-$(cat requirements.txt)"'
    files = {"requirements.txt": "old", "setup.sh": f"{setup}; grep -qv bad requirements.txt"}
    commit(operator.repo, files | {".gitignore": "deps\n"})
    write(operator.home, {name: f"echo {name} > requirements.txt" for name in ("bad", "new")})
    operator.work(
        ("run bad", "true", ""),
        ("run new", "grep -q new deps/requirements.txt", ""),
        ("write a.txt", "grep -q new deps/requirements.txt", "Q-02"),
        options=("--bootstrap", "sh setup.sh", "--lanes", "2"),
    )
    bad, *rest = operator.rows().values()
    assert "set-up failed" in bad["evidence"] and [row["status"] for row in rest] == ["done"] * 2
    assert [path.name for path in operator.home.glob("ran-on-*")] == ["ran-on-old"]


def test_the_prompt_says_what_the_lane_has_and_can_reach(operator):
    operator.work("write a.txt", options=("--bootstrap", "echo installed", "--suite", "echo fine"))
    prompt = operator.launches()[0]["prompt"]
    assert all(said in prompt for said in ("echo installed", "with: echo fine", "no network"))


def test_the_plan_says_when_a_lane_will_lack_history(operator, tmp_path):
    commit(operator.repo, {"README.md": "A better shop.\n"})
    git(operator.repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", operator.repo.as_uri(), "partial")
    operator.repo = tmp_path / "partial"
    operator.write_queue("write a.txt")
    assert "`git blame` will fail" in operator.arm("--dry-run")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep their caches elsewhere")
def test_a_linter_can_write_its_cache_and_the_users_downloads_can_be_read(operator):
    write(operator.home, {".cache/standard/results": "old", ".cache/ms-playwright/program": ""})
    uses = (
        'cd "$${XDG_CACHE_HOME:-$$HOME/.cache}" && cat ms-playwright/program && mkdir -p standard'
    )
    commit(operator.repo, {"Makefile": f"test:\n\t{uses} && echo new > standard/results\n"})
    assert "make test (it passes" in operator.work("write a.txt")
    assert (operator.home / ".cache/standard/results").read_text() == "old"
