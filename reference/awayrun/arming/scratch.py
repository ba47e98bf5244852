"""Keeps a night's scratch folder private, with room to end the night on a full disk."""

import os
import stat
from contextlib import suppress

from awayrun.night.runaway import cut_logs
from awayrun.system.files import SystemFiles

# Each command that finds the disk full gives up one of these files.
RESERVES = ("reserve-1", "reserve-2", "reserve-3")
RESERVE_BYTES = 1_000_000


def prepare_scratch(scratch: str) -> None:
    """Make the folder, which holds prompts and transcripts, readable by this user alone."""
    os.makedirs(scratch, stat.S_IRWXU, exist_ok=True)
    os.chmod(scratch, stat.S_IRWXU)
    files = SystemFiles()
    for path in (f"{scratch}/{name}" for name in RESERVES):
        if not os.path.exists(path) and files.free_bytes(scratch) > 10 * RESERVE_BYTES:
            files.append(path, os.urandom(RESERVE_BYTES))  # Zeros might be compressed away.


def make_room(scratch: str) -> None:
    """Free a little space if the disk is full."""
    files = SystemFiles()
    with suppress(OSError):
        if files.free_bytes(scratch) < RESERVE_BYTES:
            cut_logs(files, scratch)
        for name in RESERVES:
            if files.free_bytes(scratch) < RESERVE_BYTES / 2:
                files.remove(f"{scratch}/{name}")
