import os
import re
import subprocess
import sys

import pytest

from awayrun.commands.arm import OPTION_SETTINGS
from awayrun.commands.main import AWAY


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def read(*words):
        with pytest.raises(SystemExit, match="0"):
            AWAY.main([*words, "--help"])
        return capsys.readouterr().out

    return read


@pytest.mark.parametrize("command", AWAY.commands)
def test_each_command_has_its_help_and_it_fits_80_columns(command, help_of):
    text = help_of(command)
    assert f"usage: away {command}" in text
    assert text.partition("\n\n")[0].count("\n") < 3
    assert max(map(len, text.splitlines())) <= 80


def test_the_commands_are_listed_once_each_by_when_they_are_used(help_of):
    text = help_of()
    assert sorted(re.findall(r"^  ([a-z]+)  ", text, re.M)) == sorted(AWAY.commands)
    order = ["before a night:", "  run ", "in the morning:", "  merge ", "  watchdog "]
    assert sorted(order, key=text.index) == order
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("command", "first"),
    [("run", "--stop-at"), ("arm", "--stop-at"), ("nightly", "--at"), ("init", "--suite")],
)
def test_a_few_everyday_options_come_first_and_no_setting_is_left_out(command, first, help_of):
    text = help_of(command)
    everyday = re.findall(r"^  (--\S+)", text.split("\n\n")[2], re.M)
    assert (everyday[0], len(everyday) <= 8) == (first, True)
    for setting in OPTION_SETTINGS:
        assert text.count(f"\n  --{setting.key.lower().replace('_', '-')} ") == 1
    assert "  MCP servers" in text
    assert ("--interval-min" in text) == (command in ("arm", "nightly"))


@pytest.mark.parametrize(("typed", "hint"), [("stauts", "away status?"), ("xyzzy", "away --help")])
def test_an_unknown_command_gets_a_short_hint(typed, hint, capsys):
    with pytest.raises(SystemExit, match="2"):
        AWAY.main([typed])
    assert capsys.readouterr().err.endswith(f"{hint}\n")


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe otherwise")
def test_a_reader_that_has_gone_is_no_error_to_report():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "awayrun", "explain"]
    done = subprocess.run(command, input=b"OK", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_completion_script_has_the_commands_and_their_options(shell, capsys):
    assert AWAY.main(["completion", shell]) == 0
    script = capsys.readouterr().out
    assert all(word in script for word in (*AWAY.commands, "--stop-at", "allowlist", "codex"))
