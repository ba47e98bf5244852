"""Runs a scenario's shell line on real files.

This serves Windows, which has no `grep` or `test`, and stands in for `pytest` everywhere.
"""

import shlex
import sys
import time
from pathlib import Path

from awayrun.ports import Command
from awaysim.scenario import shell


def runnable(command: Command) -> Command:
    if isinstance(command.argv, str) and sys.platform == "win32":
        return command._replace(argv=[sys.executable, "-P", "-m", __name__, command.argv])
    return command


def install_pytest(folder: Path) -> None:
    """Put a `pytest` in this folder, so that a scenario needs no real one."""
    program = folder / "pytest"
    python = shlex.quote(sys.executable)
    program.write_bytes(f'#!/bin/sh\nexec {python} -P -m {__name__} "pytest $*"\n'.encode())
    program.chmod(0o755)


def main(line: str) -> int:
    paths = (path for path in Path().rglob("*") if ".git" not in path.parts and path.is_file())
    files = {path.as_posix(): path.read_bytes().decode(errors="replace") for path in paths}
    effect = shell.run(line, files)
    for path in effect.touched:
        Path(path).touch()
    sys.stdout.buffer.write(effect.output.encode())
    sys.stdout.buffer.flush()
    time.sleep(effect.seconds)
    return effect.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
