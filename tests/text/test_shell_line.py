import pytest

from awayrun.text.shell import odd_blank, only_shows_output, programs_of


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


@pytest.mark.parametrize(
    ("line", "hides"),
    [
        ("pytest -q 2>&1 | tail -5", True),
        ("make |& tee log && ./run | cat", True),
        ("pytest", False),
        ("make | grep -q built", False),
        ("yes | make | tail", False),
        ("make | head -1", False),
        ("grep -q 'a | tail' notes", False),
        ("make | tail '", False),
    ],
)
def test_a_pipe_that_only_shows_output_is_told_from_one_that_judges_it(line, hides):
    assert only_shows_output(line) == hides


@pytest.mark.parametrize(
    ("line", "blank"),
    [("make\u3000test", "\u3000"), ("grep -q 'a\u00a0b' notes", ""), ("make\ttest", "")],
)
def test_a_blank_that_divides_no_words_is_found_outside_quotes(line, blank):
    assert odd_blank(line) == blank
