"""Marked lines in the user's crontab. Every other line keeps its bytes and its place."""

import getpass
import os
import re
import shlex

from awayrun.errors import OperatorError
from awayrun.system.schedulers.backend import Entry, ask, complaint, detach, tell
from awayrun.system.schedulers.timetable import calendar_field

DAEMONS = ("cron", "crond", "fcron")
MARK = re.compile(rb" # awayrun:([\w.-]+)")
# Vixie cron's words, then BusyBox's.
NO_CRONTAB = re.compile(rb"no crontab for|can't open '[^'/]+': No such file")


class Cron:
    def warnings(self, cwd: str) -> list[str]:
        if is_daemon_running():
            return []
        return ["no cron daemon is running, so nothing will fire; try `sudo service cron start`"]

    def register(self, entry: Entry) -> None:
        _replace(entry.key, [os.fsencode(line) for line in crontab_lines(entry)])

    def start(self, entry: Entry) -> None:
        # Cron cannot be asked to fire, so this gives what it would: its bare environment.
        bare = {"HOME": os.path.expanduser("~"), "LOGNAME": getpass.getuser()}
        detach('exec "$@"', *entry.argv, env=bare | {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"})

    def unregister(self, key: str) -> None:
        _replace(key, [])

    def held_keys(self) -> list[str]:
        active = (line for line in _read() if not line.lstrip().startswith(b"#"))
        return [key for line in active if (key := _key_in(line))]


def is_daemon_running() -> bool:
    import psutil

    return any(process.info["name"] in DAEMONS for process in psutil.process_iter(["name"]))


def crontab_lines(entry: Entry) -> list[str]:
    command = " ".join(map(_quoted, entry.argv))
    comment = f"# awayrun:{entry.key} {re.sub(r'[%#]', '', entry.description)}".rstrip(" \\")
    return [
        f"{calendar_field(minutes, 60)} {calendar_field(hours, 24)} * * * {command} {comment}"
        for minutes, hours in entry.timetable.hours_by_minutes().items()
    ]


def _quoted(word: str) -> str:
    """Cron ends the command at a bare `%`, and reads two backslashes as one."""
    return "\\%".join(shlex.quote(part).replace("\\", "\\''") for part in word.split("%"))


def _key_in(line: bytes) -> str | None:
    marks = MARK.findall(line)
    return marks[-1].decode() if marks else None


def _read() -> list[bytes]:
    done = ask("crontab", "-l")
    if done.returncode and not NO_CRONTAB.search(done.stderr):
        raise OperatorError(
            f"cannot read your crontab, so it was left alone ({complaint(done)}); "
            "make `crontab -l` work and try again"
        )
    return done.stdout.removesuffix(b"\n").split(b"\n") if done.stdout else []


def _replace(key: str, ours: list[bytes]) -> None:
    before = _read()
    after = [line for line in before if _key_in(line) != key] + ours
    if after != before:
        tell("crontab", "-", stdin=b"".join(line + b"\n" for line in after))
