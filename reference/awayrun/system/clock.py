"""The real Clock port. The guard imports this on every call, so it imports little."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import tzinfo

SYSTEM_ZONE_FILE = "/etc/localtime"
INTERRUPT_TICKS_PER_SECOND = 10_000_000


class SystemClock:
    _known_zone: tuple[str, tzinfo] | None = None  # The first part is the value of TZ.

    @property
    def zone(self) -> tzinfo:
        name = os.environ.get("TZ", "").removeprefix(":")
        if not self._known_zone or self._known_zone[0] != name:
            self._known_zone = name, _zone(name)
        return self._known_zone[1]

    def now(self) -> float:
        return time.time()

    def elapsed(self) -> float:
        if sys.platform == "win32":
            import ctypes

            # time.monotonic() counts sleep on Windows; the "unbiased" clock does not.
            ticks = ctypes.c_ulonglong()
            ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
            return ticks.value / INTERRUPT_TICKS_PER_SECOND
        # On Linux and macOS this clock stops while the machine is suspended.
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


def machine_zone() -> tzinfo:
    """Return the zone that schedulers fire in, whatever our own TZ says."""
    return _zone("")


def _zone(name: str) -> tzinfo:
    from datetime import timedelta, timezone
    from zoneinfo import ZoneInfo

    try:
        if name and not os.path.isabs(name):
            return ZoneInfo(name)
        if sys.platform == "win32":
            from tzlocal import get_localzone

            return get_localzone()
        path = name or SYSTEM_ZONE_FILE
        with open(path, "rb") as file:
            return ZoneInfo.from_file(file, key=os.path.realpath(path).rpartition("zoneinfo/")[2])
    except (KeyError, ValueError, OSError):
        # TZ may be a rule such as JST-9, which only the C library reads.
        return timezone(timedelta(seconds=time.localtime().tm_gmtoff))
