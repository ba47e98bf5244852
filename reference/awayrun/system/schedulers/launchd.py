"""A launch agent in the user's login session."""

import os
import plistlib
import re
import sys
import time
from collections.abc import Callable

from awayrun.errors import OperatorError
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.backend import Entry, ask, detach, tell

assert sys.platform != "win32"

LABEL_PREFIX = "awayrun."
PROTECTED_FOLDERS = ("Desktop", "Documents", "Downloads")
# `bootout` returns before the label is free, and `bootstrap` fails until it is.
SETTLE_SECONDS = 15
SETTLE_RETRY_SECONDS = 0.25
# Arguments: the pid, the service, its domain and its plist, which a removal has deleted.
RELOAD_AFTER_EXIT = f"""
while kill -0 "$1"; do sleep 1; done
launchctl bootout "$2"
for _ in $(seq {SETTLE_SECONDS}); do
  if [ ! -f "$4" ] || launchctl bootstrap "$3" "$4"; then break; fi
  sleep 1
done
"""


class Launchd:
    def __init__(self) -> None:
        self._folder = os.path.expanduser("~/Library/LaunchAgents")
        self._domain = f"gui/{os.getuid()}"
        self._files = SystemFiles()

    def warnings(self, cwd: str) -> list[str]:
        return [
            f"macOS keeps scheduled tasks out of ~/{name}; move {cwd} elsewhere, "
            f"or give Full Disk Access to {os.path.realpath(sys.executable)}"
            for name in PROTECTED_FOLDERS
            if f"{cwd}/".startswith(os.path.expanduser(f"~/{name}/"))
        ]

    def register(self, entry: Entry) -> None:
        self._files.write(self._plist(entry.key), property_list(entry))
        os.chmod(self._plist(entry.key), 0o644)  # launchd refuses one that others may write.
        if self._unload(entry.key):
            load = ("launchctl", "bootstrap", self._domain, self._plist(entry.key))
            if not _comes_true(lambda: ask(*load).returncode == 0):
                tell(*load)

    def start(self, entry: Entry) -> None:
        tell("launchctl", "kickstart", self._service(entry.key))

    def unregister(self, key: str) -> None:
        self._files.remove(self._plist(key))
        self._unload(key)

    def held_keys(self) -> list[str]:
        return [
            name.removeprefix(LABEL_PREFIX).removesuffix(".plist")
            for name in self._files.names(self._folder)
            if name.startswith(LABEL_PREFIX) and name.endswith(".plist")
        ]

    def _unload(self, key: str) -> bool:
        """False if that is left until a running firing ends, since unloading would kill it."""
        service = self._service(key)
        loaded = ask("launchctl", "print", service)
        if loaded.returncode:
            return True
        if running := re.search(rb"^\s*pid = (\d+)$", loaded.stdout, re.MULTILINE):
            pid = running[1].decode()
            detach(RELOAD_AFTER_EXIT, pid, service, self._domain, self._plist(key))
            return False
        ask("launchctl", "bootout", service)
        if not _comes_true(lambda: ask("launchctl", "print", service).returncode != 0):
            raise OperatorError(f"{service} is still loaded; run `launchctl bootout {service}`")
        return True

    def _plist(self, key: str) -> str:
        return os.path.join(self._folder, f"{LABEL_PREFIX}{key}.plist")

    def _service(self, key: str) -> str:
        return f"{self._domain}/{LABEL_PREFIX}{key}"


def _comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + SETTLE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(SETTLE_RETRY_SECONDS)
    return True


def property_list(entry: Entry) -> bytes:
    # Unlike StartInterval, a calendar makes up a firing that was missed in sleep.
    calendar = [
        {"Minute": minute} | ({} if hour is None else {"Hour": hour})
        for minutes, hours in entry.timetable.hours_by_minutes().items()
        for hour in ([None] if len(hours) == 24 else hours)
        for minute in minutes
    ]
    return plistlib.dumps(
        {
            "Label": LABEL_PREFIX + entry.key,
            "ProgramArguments": list(entry.argv),
            "StartCalendarInterval": calendar,
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # Otherwise builds and tests run throttled.
        }
    )
