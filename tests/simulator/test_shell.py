import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from awayrun.project.runners import count_tests, failing_tests
from awaysim.real.armed import write_files
from awaysim.scenario import shell
from awaysim.scenario.tiny_tests import SKIP, file_text

FILES = {"a.txt": "hello world\nv1x2\n", "empty": ""}
FILES |= {
    "last.sh": "# The last line decides.\nfalse\n\necho hi\n",
    "fails.sh": "sh last.sh && false",
}
LINES = [
    "true",
    "false && echo never",
    "! false && echo '3 passed'  \"in 1s\"",
    "grep -q hello a.txt && cat a.txt",
    "grep -q 'lo wor' a.txt",
    "grep -q v1.2 a.txt",
    "grep -q absent a.txt",
    "grep -q hello missing",
    "! grep -q hello missing",
    "! grep -q hello a.txt",
    "test -f empty && test ! -f missing",
    "! test ! -f empty",
    "test -f missing",
    "cat missing",
    "touch new && test -f new && sleep 0.01",
    "echo 'a && b'",
    "grep -q hello missing a.txt",
    "grep -q hello a.txt missing",
    "grep -q absent missing a.txt",
    "grep -q absent empty a.txt",
    "sh last.sh && sh empty",
    "sh fails.sh",
]
TWO_TESTS = file_text("grep -q hello a.txt", "test -f missing")
PROJECTS = {
    "one fails": ("pytest", {"tests/test_a.py": TWO_TESTS}),
    "skipped": ("pytest tests", {"tests/test_a.py": TWO_TESTS.replace("def", f"{SKIP}\ndef")}),
    "one file": ("pytest test_b.py", {"test_a.py": TWO_TESTS, "test_b.py": file_text("true")}),
    "no tests": ("pytest", {"test_a.py": file_text()}),
    "no file": ("pytest test_a.py", {}),
    **{
        f"deselected {name}": (
            "pytest",
            {"test_a.py": TWO_TESTS, "pytest.ini": f"[pytest]\naddopts = --deselect {name}\n"},
        )
        for name in ("test_a.py::test_2", "test_a.py")
    },
}


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("sh"), reason="needs sh")
@pytest.mark.parametrize("line", LINES)
def test_a_line_means_what_it_means_to_a_real_shell(line, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    real = subprocess.run(["sh", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    effect = shell.run(line, FILES)
    assert (effect.exit_code, effect.output) == (real.returncode, real.stdout + real.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
@pytest.mark.parametrize(("line", "files"), PROJECTS.values(), ids=PROJECTS)
def test_pytest_means_what_it_means_to_real_pytest(line, files, tmp_path):
    write_files(str(tmp_path), FILES | files)
    argv, env = [sys.executable, "-m", *line.split()], {"PATH": os.defpath, "HOME": str(tmp_path)}
    real = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    effect = shell.run(line, FILES | files)
    assert effect.exit_code == real.returncode
    for read in (count_tests, failing_tests):
        assert read(effect.output) == read(real.stdout)


def test_a_flaky_command_fails_on_the_runs_that_it_names():
    tosses = Counter()
    assert [shell.run("flaky a 2 3", {}, tosses).exit_code for _ in range(4)] == [0, 1, 1, 0]
    assert shell.run("flaky b 1", {}, tosses).exit_code == 1


@pytest.mark.parametrize(
    "files", [{"a.sh": "sh a.sh"}, {"a.sh": "make"}, {"a.sh": "pytest", "test_a.py": "x = 1"}]
)
def test_a_script_or_test_outside_the_vocabulary_is_refused(files):
    with pytest.raises(ValueError, match="cannot run"):
        list(shell.reached("sh a.sh", files))
    with pytest.raises(ValueError, match="cannot run"):
        shell.run("sh a.sh", files)


@pytest.mark.parametrize(
    "line",
    [
        *("flaky a", "flaky a 0", "sh ../f", "pytest a.txt", "grep -q a b ../c"),
        *("", "pytest -q", "true || false", "true; false", "true &&", "true\nfalse", "!"),
        *("echo $HOME", 'echo "$HOME"', "echo `id`", "echo a > b", "echo *", "echo -n a"),
        *("grep -q 'a*' f", "grep -q -v f", "cat ../f", "touch /f", "touch .git/x", "sleep x"),
        *("true '&&' true", "'!' true", "test -f 'open"),
    ],
)
def test_any_other_line_is_refused(line):
    with pytest.raises(ValueError, match="cannot run"):
        shell.parse(line)


def test_the_default_work_makes_a_check_pass():
    line = "grep -q new a.txt && test -f b && test ! -f empty && cat out && ! grep -q x c"
    files = FILES | {"c": "x"}
    for edit in shell.satisfying(line, "3 passed", files):
        files[edit.path] = edit.applied_to(files)
    effect = shell.run(line, {path: text for path, text in files.items() if text is not None})
    assert (effect.exit_code, effect.output.splitlines()[0]) == (0, "3 passed")
    assert files["a.txt"].startswith("hello")
