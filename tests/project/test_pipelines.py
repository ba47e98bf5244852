"""Pipelines are run in the real bash, with the real pytest and node."""

import os
import shutil
import subprocess
import sys

import pytest

from awayrun.project.pipelines import bash_arguments

BASH, NODE = shutil.which("bash"), shutil.which("node")
pytestmark = pytest.mark.skipif(sys.platform == "win32" or not BASH, reason="needs bash")

# Each prints far more than a pipe holds.
PROGRAMS = {
    "passing": "seq 100000",
    "failing": "seq 100000; exit 3",
    "tool": "echo 'usage: tool' >&2; exit 2",
    "run-tests": "echo 1 failed, 1 passed; exit 1",
    "python": f'exec "{sys.executable}" "$@"',
    "pytest": f'exec "{sys.executable}" -m pytest -s -p no:cacheprovider "$@"',
    "node": f'exec "{NODE}" "$@"',
}
LOUD_TEST = "def test_loud():\n    for n in range(50000): print(n)\n"
LOUD_NODE = "for (let n = 0; n < 50000; n++) console.log(n)"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, text in PROGRAMS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "f").write_text("one\ntwo\n")
    (tmp_path / "test_good.py").write_text(LOUD_TEST)
    (tmp_path / "test_bad.py").write_text(f"{LOUD_TEST}def test_late(): assert False\n")
    env = {"PATH": f"{tmp_path}/bin:{os.defpath}", "HOME": str(tmp_path)}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def run(line, rewrite=bash_arguments):
        if "node" in line and not NODE:
            pytest.skip("needs node")
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
        return subprocess.run([BASH, *rewrite(line)], cwd=tmp_path, env=env, timeout=120, **options)

    return run


@pytest.mark.parametrize(
    "line",
    [
        "passing | head -1",
        "passing | grep -q 1",
        "passing | sort | head -1",
        "passing | tee log | sed 1q",
        "yes | head -1",
        "yes | cat | head -1",
        "trap '' PIPE; yes | head -1",
        "python -c 'for n in range(100000): print(n)' | head -1",
        "python -c 'while True: print(\"y\" * 999)' | head -1",
        f"node -e '{LOUD_NODE}' | grep -q 1",
        "pytest test_good.py | head -1",
        "pytest test_good.py | grep -q passed",
        "! passing | grep x",
        "! failing | grep x",
        "! failing | tail -1",
        "! grep x f | grep -v y",
        "! pytest test_good.py | grep FAILED",
        "grep x f | wc -l | grep -qx ' *0'",
        "echo f | xargs grep x | wc -l",
        "diff f /dev/null | grep -q one",
        'test "$(grep -c x f | cat)" = 0',
        "tool --bad-flag 2>&1 | grep usage",
        "tool --bad-flag |& head -1 | grep -q usage",
        "ls missing 2>/dev/null | wc -l | grep -q 0",
        "{ run-tests || true; } | grep failed",
        "failing | head -1 || true",
        "set +o pipefail; failing | head -1",
        "failing | tail -1; test ${PIPESTATUS[0]} = 3",
        "set -e; grep x f | wc -l; yes | head -1; true",
        "set -o pipefail; passing | head -1",
        "passing | grep x; test $? = 1",
        "while true; do echo y; sleep 0.1; done | head -1",
        "(exit 4); echo $? | grep 4",
    ],
)
def test_what_people_mean_as_a_pass_passes(run, line):
    done = run(line)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("failing | head", 3),
        ("failing | tail", 3),
        ("failing | sort | head -1", 3),
        ("failing 2>&1 | head -1", 3),
        ("failing | grep -q 1", 3),
        ("passing | failing | head -1", 3),
        ("passing | grep x", 1),
        ("passing | grep x | head -1", 1),
        ("grep x missing | wc -l", 2),
        ("pytest test_bad.py | grep passed", 1),
        ("pytest test_bad.py 2>&1 | grep -q passed", 1),
        ("python -m pytest -s test_bad.py |& head -1", 1),
        ("run-tests 2>&1 | grep passed", 1),
        (f"node -e '{LOUD_NODE}; process.exitCode = 4' | head -1", 4),
        ("missing-tool 2>&1 | grep missing-tool", 127),
        ("! passing | grep -q 1", 1),
        ("! failing | grep 1", 1),
        ("! (failing | grep 1)", 1),
        ("! run-tests | grep FAILED", 1),
        ("! missing-tool | grep x", 127),
        ("if failing | grep 1; then exit 5; fi", 5),
        ("if failing | tail -1; then true; else exit 5; fi", 5),
        ("failing | grep 1 && exit 5 || true", 5),
        ("cd bin && (failing | head -1) && true", 3),
        ("for n in 1 2; do failing | head -1; done", 3),
        ("for n in 1 2; do failing; done | head -1", 3),
        ("(set -e; failing; true) | head -1", 3),
        ("set -e; failing | head -1; true", 3),
        ("time failing |\n  head -1 # a comment | here", 3),
        ("failing | tail -1; exit $?", 3),
        ("case a in a) failing | tail;; esac", 3),
    ],
)
def test_a_failure_anywhere_fails_with_its_own_status(run, line, status):
    assert run(line).returncode == status


@pytest.mark.parametrize(
    "line",
    [
        "echo 'a | b' \"c | $(echo 'd)' | tr d e)\" \\| `echo f | cat` | cat -",
        "echo ${missing:-a|b} $((1 | 2)) $'it\\'s|' | head -1",
        "[[ a =~ a|b ]] && (( 1 | 0 )) && echo yes | grep y",
        "cat <(echo a | tr a b) | head -1 >| out; cat out",
        "n=1; echo 2 | read n; echo $n",
        "cat f | while read word; do echo $word | tr a-z A-Z; done | sort -r",
        "cat <<END | head -1\na | b\nEND",
        "say() { echo a | cat; }; say",
        "grep -c o <<< one | head -1",
        "A=1 env | grep ^A= && echo if then done | head -1",
        "echo a#b {a,b} | head -1",
        "echo 'never closed | head",
        "echo a | | head",
    ],
)
def test_a_line_prints_what_it_prints_in_plain_bash(run, line):
    done, plain = run(line), run(line, lambda line: ["-c", line])
    assert (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
    assert done.returncode == plain.returncode


def test_a_line_without_a_pipeline_is_left_as_it_is():
    assert bash_arguments("a 'b | c' || ! d") == ["-c", "a 'b | c' || ! d"]
