"""Running a program so that the guard's caller cannot tell the guard from it."""

import os
import sys

if sys.platform == "win32":
    from awayrun.guard.windows_child import Child, hand_over, is_terminal, leave
else:
    from awayrun.guard.posix_child import Child, hand_over, is_terminal, leave

__all__ = ["Child", "hand_over", "is_terminal", "leave", "open_standard_streams"]


def open_standard_streams() -> None:
    """If one of them is closed, a pipe or a lock of ours would get its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
