"""A command as `subprocess` needs it."""

import os
import sys

from awayrun.core.claude.invocation import is_batch


def launchable(argv: list[str]) -> list[str] | str:
    """Windows finds only .exe files by itself, and a .cmd file needs cmd.exe's quoting."""
    if sys.platform == "win32":
        from shutil import which

        from awayrun.system.processes.batch import batch_line

        argv = [which(argv[0]) or argv[0], *argv[1:]]
        if is_batch(argv[0]):
            return batch_line(os.environ.get("COMSPEC", "cmd.exe"), argv)
    return argv
