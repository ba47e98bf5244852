import os
import subprocess
import sys

import pytest

from awayrun.commands.main import AWAY


@pytest.mark.parametrize("command", AWAY.commands)
def test_each_command_has_its_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        AWAY.main([command, "--help"])
    assert f"usage: away {command}" in capsys.readouterr().out


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe otherwise")
def test_a_reader_that_has_gone_is_no_error_to_report():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "awayrun", "explain"]
    done = subprocess.run(command, input=b"OK", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
