"""Marks a new process tree, and tells quickly whether any of it still runs.

Each child gets a marker in its environment, which its descendants inherit. A process can lose that,
by `env -i` or by overwriting its title as database servers do. So on Linux it also gets a stamp: a
hash of the marker, kept in a resource limit that children inherit and that the kernel has not
enforced since 2.4.25.

The guard loads this module before claude starts, so it imports as little as it can.
"""

import os
import sys
from binascii import crc32

if sys.platform == "linux":
    import resource

# It has one marker per line, so that a night started by another night's agent is in both trees.
MARKERS_VARIABLE = "AWAY_MARKERS"
RLIMIT_LOCKS = 10
STAMP_FLOOR = 1 << 62
NO_STAMP = -1  # This is RLIM_INFINITY.


def markers_in(value: str) -> list[str]:
    return value.split("\n") if value else []


def marker_variable(marker: str) -> dict[str, str]:
    """Return the variable that puts a child in this tree, and in the trees that we are in."""
    markers = markers_in(os.environ.get(MARKERS_VARIABLE, ""))
    return {MARKERS_VARIABLE: "\n".join([*markers, marker])}


def stamp_of(marker: str) -> int:
    text = os.fsencode(marker)
    return STAMP_FLOOR | (crc32(text[::-1]) << 30 ^ crc32(text))


def stamp_on(pid: int) -> int:
    if sys.platform == "linux":
        try:
            return resource.prlimit(pid, RLIMIT_LOCKS)[0]
        except OSError:
            return 0
    return 0


def can_stamp() -> bool:
    if sys.platform == "linux":
        hard = resource.getrlimit(RLIMIT_LOCKS)[1]
        return hard == resource.RLIM_INFINITY and sys.maxsize > STAMP_FLOOR
    return False


class Stamping:
    """Within this context, new processes get the marker's stamp, or none if it is empty."""

    def __init__(self, marker: str) -> None:
        self._stamp = stamp_of(marker) if marker else NO_STAMP

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_error: object) -> None:
        self._swap()

    def _swap(self) -> None:
        if sys.platform == "linux" and can_stamp():
            limits = self._stamp, resource.RLIM_INFINITY
            self._stamp = resource.getrlimit(RLIMIT_LOCKS)[0]
            resource.setrlimit(RLIMIT_LOCKS, limits)


def has_members(marker: str) -> bool:
    """Return whether the tree has any process. Reading stamps is far quicker than psutil."""
    if can_stamp():
        pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())
        return stamp_of(marker) in map(stamp_on, pids)
    from awayrun.system.processes.table import Selection, marked_pids

    return bool(marked_pids(Selection(marker, ())))
