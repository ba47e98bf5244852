"""Which failures are the environment's, and which are the project's or a row's."""

import pytest

from awayrun.config.project import Project
from awayrun.config.settings import Settings
from awayrun.project.diagnosis import Failure, find_missing, without_file_tests
from awayrun.project.plan import Detected, SetupPlan
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses
from support.real_processes import posix_only
from support.repos import write

DETECTED = Detected(
    variables={"HOME": "/home/me"},
    dependencies=["flask", "left-pad"],
    modules=["shop"],
    left_out=[".env", "data"],
    services=[6543],
)
POSTGRES = 'connection to server at "localhost" (127.0.0.1), port {} failed: Connection refused'


@pytest.fixture
def diagnose(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/prices.csv").touch()
    (tmp_path / ".env").write_text("export SHOP_DB=decoy\n")

    def diagnose(output, is_suite=False, work="", passing="", **settings):
        scratch = f"{tmp_path.as_posix()}-run"
        settings = Settings("/w", "/w/run", scratch, 0, **settings)
        ports = SystemFiles(), SystemProcesses()
        plan = SetupPlan(settings, Project(), DETECTED, tmp_path.as_posix(), *ports)
        failure = Failure("", output, is_suite, work, f"{scratch}/lane", True, passing)
        failure = failure._replace(output=output.replace("/lane/", f"{failure.lane}/"))
        missing = find_missing(failure, plan, SystemFiles())
        return str(missing or "")

    return diagnose


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("bash: line 1: jq: command not found", "the program jq"),
        ("sh: 1: jest: not found", "the program jest"),
        ("./check.sh: line 4: psql: command not found", "the program psql"),
        ("make: protoc: No such file or directory", "the program protoc"),
        ("/usr/bin/env: ‘ruby’: No such file or directory", "the program ruby"),
        ("bash: line 1: .venv/bin/pytest: No such file or directory", ".venv/bin/pytest"),
        ("/usr/bin/python3: No module named pytest", "the package pytest"),
        ("ModuleNotFoundError: No module named 'flask'", "the package flask"),
        ("Error: Cannot find module 'left-pad'", "the package left-pad"),
        ("sh: 3: .: cannot open ./.env: No such file", "--copy .env"),
        ("FileNotFoundError: No such file or directory: '/lane/data/prices.csv'", "--copy data"),
        ("KeyError: 'SHOP_DB'", "--copy .env"),
        (POSTGRES.format(5432), "--allow-port 5432"),
        (POSTGRES.format(6543) + "\n3 failed, 9 passed", "--allow-port 6543"),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "--allow-port 6543"),
        ("curl: (6) Could not resolve host: example.com", "--allow-host example.com"),
        ("bwrap: setting up uid map: Permission denied", "a working sandbox"),
        ("sandbox-exec: sandbox_apply: Operation not permitted", "--disable-sandbox"),
        ("npm error code ENOTCACHED", "--allow-host registries"),
        ("/home/me/.cache/tool/x: Read-only file system", "--writable /home/me/.cache/tool"),
    ],
)
def test_what_the_environment_lacks_is_named_with_its_fix(diagnose, output, said):
    assert said in diagnose(output)


@pytest.mark.parametrize(
    ("output", "work"),
    [
        ("warning Skipping /home/me/.cache/tool/x: Read-only file system", ""),
        ("ModuleNotFoundError: No module named 'shipping'", ""),
        ("ModuleNotFoundError: No module named 'shop.cart'", ""),
        ("ERROR: file or directory not found: tests/test_new.py", ""),
        ("Error: Cannot find module './cart'", ""),
        ("bash: line 1: ./scripts/new.sh: No such file or directory", ""),
        ("bash: line 1: shop-admin: command not found", "Add a shop-admin command"),
        ("cat: data/new.csv: No such file or directory", ""),
        ("cat: data/prices.csv: No such file or directory", "Generate data/prices.csv"),
        ("Error: connect ECONNREFUSED 127.0.0.1:8123", "Serve the shop"),
        ("curl: (6) Could not resolve host: example.com", "+fetch('https://example.com')"),
        ("AssertionError: user: not found", ""),
        ("sh: 1: less: not found\n1 failed, 40 passed", ""),
    ],
)
def test_work_that_does_not_exist_yet_is_not_the_environments_lack(diagnose, output, work):
    assert diagnose(output, work=work) == ""


def test_a_suite_may_lack_an_undeclared_package_unless_a_task_is_to_write_it(diagnose):
    output = "ModuleNotFoundError: No module named 'price_list'"
    assert "the package price_list" in diagnose(output, is_suite=True)
    assert diagnose(output, is_suite=True, work="Write the price list") == ""


def test_the_fix_keeps_the_values_that_are_set_already(diagnose):
    assert "--allow-port 6379 --allow-port 5432" in diagnose(
        POSTGRES.format(5432), allow_port=(6379,)
    )
    assert "start it" in diagnose(POSTGRES.format(5432), allow_port=(5432,))


def test_only_leading_tests_of_files_are_left_out_of_a_trial():
    assert (
        without_file_tests("test -f a && [ -s b ] && make a && test -f c") == "make a && test -f c"
    )
    assert without_file_tests("test -f a || make") == "test -f a || make"


def test_a_line_that_a_passing_run_prints_too_is_not_blamed(diagnose):
    noise = "12:00:0{} sh: 1: less: not found\n" + POSTGRES.format(5432)
    failed = noise.format(7) + "\nAssertionError"
    assert diagnose(failed) and not diagnose(failed, passing=noise.format(1))
    assert "6379" in diagnose(POSTGRES.format(6379), passing=noise.format(1))


@posix_only
def test_what_the_sandbox_hides_is_named_with_the_option_that_shows_it(diagnose, home, monkeypatch):
    write(home, {"my data/a.csv": "", "sdk/tool/bin/run": ""})
    monkeypatch.setenv("SHOP_TOKEN", "decoy")
    lacks = "FileNotFoundError: No such file or directory: '{}'".format
    assert f"--readable '{home}/my data/a.csv'" in diagnose(lacks(home / "my data/a.csv"))
    assert diagnose(f"sh: 2: exec: {home}/sdk/tool/bin/run: not found").endswith("sdk/tool")
    assert "--pass-env SHOP_TOKEN" in diagnose("KeyError: 'SHOP_TOKEN'")
    assert not diagnose("KeyError: 'SHOP_TOKEN'", work="+os.environ['SHOP_TOKEN']")
    assert not any(diagnose(lacks(path)) for path in (home / "absent", "/usr/bin"))
