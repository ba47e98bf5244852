import shutil
import subprocess
import sys

import pytest

from awaysim.scenario import shell

FILES = {"a.txt": "hello world\nv1x2\n", "empty": ""}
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
]


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("sh"), reason="needs sh")
@pytest.mark.parametrize("line", LINES)
def test_a_line_means_what_it_means_to_a_real_shell(line, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    real = subprocess.run(["sh", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    effect = shell.run(line, FILES)
    assert (effect.exit_code, effect.output) == (real.returncode, real.stdout + real.stderr)


@pytest.mark.parametrize(
    "line",
    [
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
    for edit in shell.satisfying(line, "3 passed"):
        files[edit.path] = edit.applied_to(files)
    effect = shell.run(line, {path: text for path, text in files.items() if text is not None})
    assert (effect.exit_code, effect.output.splitlines()[0]) == (0, "3 passed")
    assert files["a.txt"].startswith("hello")
