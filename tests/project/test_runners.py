"""Each recording under fixtures/runners holds a command, its real output and its exit status."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from awayrun.project import runners
from awayrun.project.runners import count_tests, expects_summary, failing_tests, headline

FIXTURES = Path(__file__).parents[2] / "fixtures/runners"
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in FIXTURES.glob("*/*.txt"))
BANNER = "====== test session starts ======\n"

# The recorded projects have the same tests for every runner.
USUAL_COUNTS = {"pass": (2, 0, 1), "fail": (1, 1, 1), "skip": (0, 0, 1), "zero": (0, 0, 0)}
OTHER_COUNTS = {
    "ava/fail": (0, 1, 1),
    "ava/zero": None,
    "cargo/exit": None,
    "ctest/fail": (1, 1, 2),
    "ctest/pass": (2, 0, 2),
    "ctest/skip": (0, 0, 2),
    "go/fail": (0, 1, 0),
    "go/pass": (1, 0, 0),
    "go/skip": (1, 0, 0),
    "gradle/pass": None,
    "gradle/zero": None,
    "maven/quiet-pass": None,
    "maven/skiptests-pass": (0, 0, 0),
    "node/spec-zero": (0, 0, 1),
    "node/tap-exit": (0, 0, 1),
    "node/tap-zero": (0, 0, 1),
    "phpunit/plain-pass": (1, 0, 0),
    "prove/fail": (2, 1, 0),
    "prove/pass": (3, 0, 0),
    "prove/skip": (1, 0, 0),
    "prove/skipall": (0, 0, 1),
    "prove/verbose-pass": (2, 0, 0),
    "prove/zero": (0, 1, 1),
    "pytest/exit": None,
    "pytest/mixed": (1, 1, 1),
    "pytest/nested": (1, 0, 0),
    "pytest/subtests-fail": (0, 2, 0),
    "pytest/subtests-pass": (1, 0, 0),
    "pytest/uncaptured-nested": (1, 0, 0),
    "tox/fail": (2, 2, 2),
    "tox/pass": (4, 0, 2),
}


def recording(name):
    command, _, rest = (FIXTURES / f"{name}.txt").read_text("utf-8").partition("\n")
    return command.removeprefix("$ "), rest.rpartition("[exit ")[0]


def output(name):
    return recording(name)[1]


def named(*modes):
    return [name for name in NAMES if name.endswith(modes)]


def reader(files):
    return lambda path: files.get(path, "")


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


@pytest.mark.parametrize("name", sorted({*named(*USUAL_COUNTS), *OTHER_COUNTS}))
def test_the_counts_of_a_recording(name):
    expected = OTHER_COUNTS.get(name, USUAL_COUNTS.get(name[-4:]))
    assert count_tests(output(name)) == expected
    assert count_tests(output(name).replace("\n", "\x1b[0m\r\n")) == expected


def test_the_summaries_of_a_mixed_suite_are_added_up():
    names = [name for name in named("pass") if name not in OTHER_COUNTS]
    for first in names:
        for second in names:
            assert count_tests(output(first) + output(second)) == (4, 0, 2), (first, second)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("Passed!  - Failed:     0, Passed:     2, Skipped:     1, Total:     3, Dur", (2, 0, 1)),
        ("Test summary: total: 3, failed: 1, succeeded: 1, skipped: 1, duration: 1s", (1, 1, 1)),
        ("No test matches the given testcase filter `x` in a.dll", (0, 0, 0)),
        ("No tests found, exiting with code 0", (0, 0, 0)),
        ("== 3 passed, 1 rerun in 75.10s (0:01:15) ==", (3, 0, 0)),
        ("2 deselected in 0.01s", (0, 0, 0)),
        (f"{BANNER}Results (0.10s):\n         2 passed\n         1 skipped", (2, 0, 1)),
        (f"ss.\n{'-' * 70}\nRan 1 test in 0.1s\n\nOK (skipped=2)", (1, 0, 2)),
        (f"x\n{'-' * 70}\nRan 1 test in 0.1s\n\nOK (expected failures=1)", (0, 0, 1)),
        ("ok 9000 last\n\n1..9000\n", (1, 0, 0)),
        ("12 passed\n3 files changed in 2s\nTests: fine", None),
    ],
)
def test_the_counts_of_other_summaries(text, counts):
    assert count_tests(text) == counts


@pytest.mark.parametrize(
    "rest", [BANNER, "running 2 tests\n", "TAP version 13\nok 1 a\n", "1..2\nok 1 a\n"]
)
def test_a_run_that_was_cut_short_is_not_covered_by_another(rest):
    assert count_tests(output("jest/pass") + rest) is None


@pytest.mark.parametrize("name", named("pass"))
def test_a_recorded_command_expects_a_summary_if_it_printed_one(name):
    is_silent = name.startswith(("gradle", "maven/quiet", "maven/skiptests"))
    assert expects_summary(*recording(name), reader({})) is not is_silent


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("uv run --with pytest-cov --frozen pytest -q", {}),
        ("cd api && A=1 poetry run python -W error -m pytest -q 2>&1 | tee log", {}),
        ("env -u A B=1 timeout 60 .venv/bin/pytest -x | tail", {}),
        (r".venv\Scripts\pytest.exe", {}),
        ("pytest -qq -v || exit 1", {}),
        ("pytest --version && coverage run -m pytest", {}),
        ("python -u manage.py test", {}),
        ("npx --yes vitest@3 run", {}),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", {}),
        ("bash -eo pipefail -c 'bundle exec rspec -fd'", {}),
        ("yarn jest", {}),
        ("npm test", package(test="tsc && npm run unit", unit="c8 mocha")),
        ("pnpm -s test", package(test="node --test")),
        ("npm --prefix web test", {"web/package.json": package(test="jest")["package.json"]}),
        ("jest", {"jest.config.js": "reporters: ['default', 'jest-junit']"}),
        ("make", {"Makefile": "RUN ?= uv run\nall: unit\nunit:\n\t@$(RUN) \\\n\t pytest\n"}),
        ("make -C api -j2 test", {"api/Makefile": "test: ; go test ./...\n"}),
        ("./check -q", {"check": '#!/bin/sh\nset -e\ncd "$(dirname "$0")"\nexec pytest "$@"\n'}),
        ("sh ci/test.sh", {"ci/test.sh": "cargo +stable test -q\n"}),
        ("./mvnw -B clean verify", {}),
        ("pytest -q", {"pyproject.toml": 'addopts = "-ra"\n\n[tool.x]\nflags = "-q"'}),
    ],
)
def test_a_summary_is_expected(line, files):
    assert expects_summary(line, "", reader(files))


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("pytest | head", {}),
        ("pytest | grep passed", {}),
        ("(cd api; pytest) | wc -l", {}),
        ("cargo test | tail", {}),
        ("pytest > log", {}),
        ("python -m unittest 2>/dev/null", {}),
        ("pytest -qq", {}),
        ("pytest -xq --quiet", {}),
        ("PYTEST_ADDOPTS=-q pytest -q", {}),
        ("pytest -q", {"pyproject.toml": 'addopts = [\n  "-ra",\n  "-q",\n]'}),
        ("pytest -q api/tests/test_a.py::test_b", {"api/pytest.ini": "addopts = -q"}),
        ("cd api && pytest -q", {"setup.cfg": "addopts =\n    -q"}),
        ("pytest -q -c ci.ini", {"ci.ini": "addopts = -q"}),
        ("pytest --collect-only", {}),
        ("pytest --help", {}),
        ("! pytest", {}),
        ("pytest && echo fine || true", {}),
        ("pytest; test $? = 5", {}),
        ("if pytest; then exit 1; fi", {}),
        ("mvn -B -q test", {}),
        ("mvn test", {".mvn/maven.config": "--quiet"}),
        ("./gradlew test", {}),
        ("cargo test --no-run", {}),
        ("cargo test", {"Cargo.toml": '[[test]]\nname = "ui"\nharness = false'}),
        ("go test -json ./...", {}),
        ("go test -run '^$' -bench .", {}),
        ("node --test --test-reporter=dot", {}),
        ("npm test -- --json", package(test="jest")),
        ("npm test", package(test="tape test.js | faucet")),
        ("mocha", {".mocharc.yml": "reporter: json"}),
        ("vitest run", {"vite.config.ts": "test: { reporters: ['junit'] }"}),
        ("rspec", {".rspec": "--format json"}),
        ("make test ARGS=-qq", {"Makefile": "ARGS = -v\ntest:\n\tpytest $(ARGS)\n"}),
        ("./check -qq", {"check": '#!/bin/sh\npytest "$@"\n'}),
        ("./check", {"check": "#!/bin/sh\nrun() { pytest | head; }\nrun\n"}),
        ("./unknown | head", {}),
        ("cat old.log", {}),
    ],
)
def test_no_summary_is_expected_where_the_operator_hides_it(line, files):
    assert not expects_summary(line, BANNER, reader(files))


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("grep -q pytest requirements.txt && ./unknown", {}),
        ("uv run --with pytest python app.py", {}),
        ("command -v pytest >/dev/null && ./unknown", {}),
        ("test -f done || pytest", {}),
        ("tox -e lint", {}),
        ("npm test", package(test="npm test && npm test && npm test")),
        ("npm test", {"package.json": "[1"}),
        ("make lint", {"Makefile": "lint: lint\n\truff check\ntest:\n\tpytest\n"}),
        ("make test", {"Makefile": "test:\nifdef CI\n\tpytest\nendif\n"}),
    ],
)
def test_where_no_runner_is_sure_to_run_a_banner_decides(line, files):
    assert not expects_summary(line, "fine\n", reader(files))
    assert expects_summary(line, BANNER, reader(files))


def test_no_file_outside_the_project_is_read():
    asked = []
    line = "sh /etc/a.sh; sh ../b.sh; pytest ../c ~/d"
    expects_summary(line, "", lambda path: asked.append(path) or "")
    assert asked
    assert not [path for path in asked if path.startswith(("/", "..", "~"))]


def test_go_is_asked_to_name_each_test():
    variables = runners.summary_variables("go test ./...", reader({}))
    assert variables == {"GOFLAGS": "-test.v"}
    assert count_tests(output("go/verbose-skip"), variables) == (0, 0, 1)
    assert count_tests(output("go/verbose-exit"), variables) == (0, 0, 0)


@pytest.mark.parametrize(
    "line", ["go build", "pytest", "go test | grep ok", "GOFLAGS=-race go test", "make test"]
)
def test_go_is_not_asked_where_that_could_change_the_result(line):
    read = reader({"Makefile": "test:\n\tgo build $(GOFLAGS)\n\tgo test\n"})
    assert runners.summary_variables(line, read) == {}


@pytest.mark.parametrize(("line", "name"), [("./gradlew test", "gradle"), ("mvn -q test", "maven")])
def test_result_files_hold_the_counts_that_are_not_printed(line, name):
    patterns = runners.report_patterns(line, reader({}))
    files = [path for pattern in patterns for path in (FIXTURES / name).glob(pattern)]
    assert runners.count_reports(path.read_text("utf-8") for path in files) == (2, 0, 1)


@pytest.mark.parametrize("line", ["./gradlew build -x test", "mvn -q verify -DskipTests", "pytest"])
def test_no_result_files_are_expected_of_other_commands(line):
    assert runners.report_patterns(line, reader({})) == []


@pytest.mark.parametrize("name", sorted(set(named("fail")) - {"pytest/subtests-fail", "tape/fail"}))
def test_a_failure_is_headed_by_the_test_and_its_error(name):
    (test,) = failing_tests(output(name))
    assert "breaks" in test.lower()
    # These two runners print no message for the failure.
    ending = " failed" if name.startswith(("ava", "ctest")) else ": "
    assert headline(output(name)).startswith(test + ending)


@pytest.mark.parametrize("name", sorted(set(named("crash")) - {"ctest/crash"}))
def test_a_crash_is_headed_by_its_error(name):
    causes = ("missing", "cannot find symbol", "syntax error")
    assert any(cause in headline(output(name)).lower() for cause in causes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (output("pytest/fail"), "test_a.py::test_breaks: assert (1 + 1) == 3"),
        (output("pytest/fail").replace("FAILED", ""), "test_breaks: assert (1 + 1) == 3"),
        (output("pytest/zero"), "No test ran."),
        ("a.c:3:1: error: expected ';'\nmake: *** [all] Error 1", "a.c:3:1: error: expected ';'"),
        ("totals differ\nmake: *** [Makefile:2: test] Error 1\n\n", "totals differ"),
        ("coverage is too low\n=== 3 passed in 0.1s ===", "coverage is too low"),
        ("ERROR: Coverage is 96%\n a.js | 96 | 32", "ERROR: Coverage is 96%"),
        ("", ""),
    ],
)
def test_headlines(text, expected):
    assert headline(text) == expected


def test_a_name_leaves_out_the_time_that_tap_appends():
    assert failing_tests("not ok 1 - test/a.js # time=7761.5ms\n") == ["test/a.js"]


def test_names_and_headlines_are_bounded():
    text = "".join(f"FAILED a.py::test_{n}\x07{'x' * 999}\n" for n in range(99))
    assert len(failing_tests(text)) == runners.MAX_FAILING_TESTS
    assert len(headline(text)) <= runners.MAX_HEADLINE_CHARACTERS
    assert headline(text).isprintable()


def test_a_line_is_judged_anew_in_a_project_with_other_files():
    manifest = {"package.json": '{"scripts": {"test": "jest"}}'}
    for files in ({}, manifest, {}):
        read = defaultdict(str, files).__getitem__
        assert expects_summary("npm test", "", read) == bool(files)
