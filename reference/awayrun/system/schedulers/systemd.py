"""A timer and a service under the user's systemd."""

import os
from contextlib import suppress

from awayrun.errors import OperatorError
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.backend import Entry, ask, tell
from awayrun.system.schedulers.timetable import calendar_field

SYSTEMCTL = ("systemctl", "--user")
HEADER = "# Written by awayrun, which also removes it.\n"

# The agents must outlive a watchdog that dies, for the next one to adopt them.
SERVICE = """[Unit]
Description={description}

[Service]
Type=simple
ExecStart=/bin/sh -c 'exec "$$@"' sh {command}
KillMode=process
OOMPolicy=continue
"""
TIMER = """[Unit]
Description={description}

[Timer]
{calendar}
AccuracySec=1s
Persistent=true

[Install]
WantedBy=timers.target
"""


class Systemd:
    def __init__(self) -> None:
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        self._folder = os.path.join(config, "systemd", "user")
        self._files = SystemFiles()

    def warnings(self, cwd: str) -> list[str]:
        if lingers():
            return []
        return ["systemd stops your tasks when you log out; run `loginctl enable-linger`"]

    def register(self, entry: Entry) -> None:
        for name, text in unit_files(entry).items():
            self._files.write(os.path.join(self._folder, name), os.fsencode(text))
        tell(*SYSTEMCTL, "daemon-reload")
        tell(*SYSTEMCTL, "enable", f"{entry.key}.timer")
        tell(*SYSTEMCTL, "restart", f"{entry.key}.timer")

    def start(self, entry: Entry) -> None:
        tell(*SYSTEMCTL, "start", "--no-block", f"{entry.key}.service")

    def unregister(self, key: str) -> None:
        """The service is never stopped: it may be the caller."""
        timer, service = f"{key}.timer", f"{key}.service"
        ask(*SYSTEMCTL, "disable", "--now", timer)
        if ask(*SYSTEMCTL, "is-active", timer).returncode == 0:
            raise OperatorError(f"{timer} is still active; run `systemctl --user stop {timer}`")
        ask(*SYSTEMCTL, "clean", "--what=state", timer)  # The stamp that Persistent= keeps.
        for name in (timer, service, f"timers.target.wants/{timer}"):
            self._files.remove(os.path.join(self._folder, name))
        ask(*SYSTEMCTL, "daemon-reload")
        ask(*SYSTEMCTL, "reset-failed", service)

    def held_keys(self) -> list[str]:
        return [
            name.removesuffix(".timer")
            for name in self._files.names(self._folder)
            if name.endswith(".timer")
            and self._files.read(os.path.join(self._folder, name), 0, len(HEADER))
            == HEADER.encode()
        ]


def is_available() -> bool:
    with suppress(OperatorError):
        return ask(*SYSTEMCTL, "show", "--property=Version").returncode == 0
    return False


def lingers() -> bool:
    import getpass

    return os.path.exists(f"/var/lib/systemd/linger/{getpass.getuser()}")


def unit_files(entry: Entry) -> dict[str, str]:
    # A backslash at the end of a line would join the next one to it.
    description = entry.description.replace("%", "%%").rstrip(" \\")
    # Through sh, because systemd refuses quotes and backslashes in the program's own path.
    command = " ".join(map(_quoted, entry.argv))
    calendar = "\n".join(
        f"OnCalendar=*-*-* {calendar_field(hours, 24)}:{calendar_field(minutes, 60)}:00"
        for minutes, hours in entry.timetable.hours_by_minutes().items()
    )
    return {
        f"{entry.key}.service": HEADER + SERVICE.format(description=description, command=command),
        f"{entry.key}.timer": HEADER + TIMER.format(description=description, calendar=calendar),
    }


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"}
    return '"' + "".join(escapes.get(character, character) for character in word) + '"'
