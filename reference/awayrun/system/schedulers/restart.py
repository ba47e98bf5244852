"""Runs a night's watchdog, and starts it again if it dies: `python -m MODULE SCRATCH COMMAND...`.

It is the command of a night's task, so every scheduler behaves alike. Installed tasks hold this
module's name, so it must not move.
"""

import os
import sys
from contextlib import suppress
from time import monotonic, sleep, time

from awayrun.config.settings import Places, Settings
from awayrun.errors import say
from awayrun.system.files import SystemFiles, SystemLocks

# A watchdog that refuses exits with this, since a crash, or a kill on Windows, gives 1.
EXIT_REFUSED = 78
DELAYS_SECONDS = (1, 2, 4, 8, 16)
STEADY_SECONDS = 600
REST_SECONDS = 900
# This file in the scratch folder holds the count of deaths, and the time at which a rest ends.
RECORD_NAME = "restarts"


def after_death(deaths: int, lived_seconds: float) -> tuple[int, float | None]:
    """Return the new count of deaths in a row, and the delay before a restart, or None to rest."""
    deaths = 1 if lived_seconds >= STEADY_SECONDS else deaths + 1
    return deaths, DELAYS_SECONDS[deaths - 1] if deaths <= len(DELAYS_SECONDS) else None


def rests_until(scratch: str) -> float:
    """Return the time before which firings start no watchdog, or 0."""
    return _read(scratch)[1]


def forget_deaths(scratch: str) -> None:
    SystemFiles().remove(f"{scratch}/{RECORD_NAME}")


def supervise(scratch: str, argv: list[str]) -> int:
    """Run the watchdog until it ends by its own choice or dies too often. Return its status."""
    places = Places(Settings(worktree="", run_dir="", scratch=scratch, stop_at=0))
    deaths, rest_end = _read(scratch)
    if 0 < rest_end - time() <= REST_SECONDS or SystemLocks().is_held(places.instance_lock):
        return 0
    while True:
        started = monotonic()
        if not (status := _run(argv)):
            return 0
        deaths, delay = after_death(deaths, monotonic() - started)
        if status == EXIT_REFUSED or delay is None:
            with suppress(OSError), open(f"{scratch}/{RECORD_NAME}", "w", encoding="ascii") as file:
                file.write(f"{deaths} {int(time()) + REST_SECONDS}")
            return 1
        say(f"awayrun: the watchdog died with status {status}")
        sleep(delay)
        if os.path.exists(places.stop) or not os.path.isdir(scratch):
            return 1


def _run(argv: list[str]) -> int:
    """Run the watchdog and pass SIGTERM on to it. An end that was asked for is a success."""
    import signal
    import subprocess  # `away status` loads this module, and has no need of these.

    asked = []

    def pass_on(number: int, _frame: object) -> None:
        asked.append(number)
        child.send_signal(number)

    child = subprocess.Popen(argv, stdout=sys.stdout, stderr=sys.stderr)
    before = signal.signal(signal.SIGTERM, pass_on)
    status = child.wait()
    signal.signal(signal.SIGTERM, before)
    return 0 if asked else status


def _read(scratch: str) -> tuple[int, int]:
    with suppress(OSError, ValueError):
        deaths, until = map(int, (SystemFiles().read(f"{scratch}/{RECORD_NAME}") or b"").split())
        return deaths, until
    return 0, 0


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1], sys.argv[2:]))
