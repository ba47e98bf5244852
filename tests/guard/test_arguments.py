"""What the guard reads from claude's command line."""

import pytest

from awayrun.guard.program import is_interactive, needs_model, option_value


@pytest.mark.parametrize(
    ("line", "needs"),
    [
        ("--version", False),
        ("-p -h", False),
        ("auth status", False),
        ("mcp add x -- tool -p", False),
        ("--verbose mcp list", False),
        ("--settings=x.json mcp list", False),
        ("--agent doctor hello", True),
        ("-p update", True),
        ("-p -- --version", True),
        ("hello", True),
        ("", True),
    ],
)
def test_calls_that_need_no_model_are_known(line, needs):
    assert needs_model(line.split()) is needs


def test_sessions_and_models_are_read_from_the_arguments():
    assert is_interactive(["--", "-p"], stdout_is_terminal=True)
    assert not is_interactive(["hi", "--print"], stdout_is_terminal=True)
    assert not is_interactive(["hi"], stdout_is_terminal=False)
    assert option_value(["--model", "a", "--model=b", "--", "--model", "c"], "--model") == "b"
    assert option_value(["-p", "--model"], "--model") == option_value([], "--model") == ""
