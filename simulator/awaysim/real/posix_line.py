"""Runs a scenario's shell line on real files, for Windows, which has no `grep` or `test`."""

import sys
import time
from pathlib import Path

from awayrun.ports import Command
from awaysim.scenario import shell


def runnable(command: Command) -> Command:
    if isinstance(command.argv, str) and sys.platform == "win32":
        return command._replace(argv=[sys.executable, "-P", "-m", __name__, command.argv])
    return command


def main(line: str) -> int:
    paths = (part.path for part in shell.parse(line) if Path(part.path).is_file())
    effect = shell.run(line, {path: Path(path).read_bytes().decode() for path in paths})
    for path in effect.touched:
        Path(path).touch()
    sys.stdout.buffer.write(effect.output.encode())
    sys.stdout.buffer.flush()
    time.sleep(effect.seconds)
    return effect.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
