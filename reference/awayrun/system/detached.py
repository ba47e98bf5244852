"""Starts a process that outlives its caller and shares nothing with it."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO

from awayrun.system.processes.table import MARKERS_VARIABLE


def start_detached(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None = None,
    output: IO[bytes] | None = None,
) -> "subprocess.Popen[bytes]":
    """It holds none of our pipes, and a night's sweep does not find it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=output or subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        env={name: value for name, value in (os.environ | env).items() if name != MARKERS_VARIABLE},
        start_new_session=True,
        creationflags=flags,
    )
