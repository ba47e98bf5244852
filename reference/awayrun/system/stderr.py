"""Our own lines on stderr."""

import sys


def say(line: str) -> None:
    """A stderr that is closed or full must not change what happens next."""
    try:
        if sys.stderr:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()
    except (OSError, ValueError):
        return
