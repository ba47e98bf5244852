import pytest

from awayrun.core.text.shell_line import programs_of


@pytest.mark.parametrize(
    ("line", "programs"),
    [
        ("CI=1 pytest -q 'a; b' 2>&1 | tee log && ! grep x log", ["pytest", "tee", "grep"]),
        ("./build.sh && ./out/run", ["./build.sh"]),
        ("make && cd sub && local-tool", ["make"]),
        ("PATH=bin:$PATH tool", []),
        ('test "$(date)" != $(hostname) x; $EDITOR', []),
        (r"scripts\check.bat", []),
    ],
)
def test_the_programs_that_a_line_surely_needs_are_listed(line, programs):
    assert programs_of(line) == programs


def test_cmd_exe_has_other_builtins():
    assert programs_of("MKDIR out && test -d out", for_cmd_exe=True) == ["test"]
