"""Registers a task with cron, systemd, launchd or Windows Task Scheduler."""

import base64
import getpass
import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from html import escape
from typing import NamedTuple, Protocol

from awayrun.errors import OperatorError
from awayrun.system.clock import machine_zone
from awayrun.system.files import SystemFiles
from awayrun.system.schedulers.records import DAY_MINUTES, Timetable, calendar_field

PROGRAM_WAIT_SECONDS = 60


class Registration(NamedTuple):
    """A registration is all that a scheduler is told about a task."""

    key: str
    argv: Sequence[str]
    timetable: Timetable
    description: str  # One line of printable text.
    wake_machine: bool


class Backend(Protocol):
    def warnings(self, cwd: str) -> list[str]: ...

    def register(self, task: Registration) -> None: ...

    def start(self, task: Registration) -> None: ...

    def unregister(self, key: str) -> None: ...

    def held_keys(self) -> list[str]: ...


def run_program(*argv: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run a program, whatever its exit status. Raise OperatorError if it is missing or hangs."""
    try:
        return subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C"},
            timeout=PROGRAM_WAIT_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise OperatorError(f"cannot run {argv[0]}: {error}") from error


def run_checked(*argv: str, stdin: bytes = b"") -> str:
    """Run a program and return its output. Raise OperatorError if it fails."""
    done = run_program(*argv, stdin=stdin)
    if done.returncode:
        raise OperatorError(f"{argv[0]} refused: {error_output(done)}")
    return done.stdout.decode(errors="replace")


def error_output(done: subprocess.CompletedProcess[bytes]) -> str:
    said = (done.stderr or done.stdout).decode(errors="replace")
    return said.strip() or f"exit status {done.returncode}"


def detach(script: str, *arguments: str, env: dict[str, str] | None = None) -> None:
    """Run a shell script that outlives us and our terminal."""
    subprocess.run(
        ["/bin/sh", "-c", f"({script}) </dev/null >/dev/null 2>&1 &", "sh", *arguments],
        env=env,
        cwd="/",
        start_new_session=True,
        check=True,
    )


CRON_DAEMONS = ("cron", "crond", "fcron")
CRON_MARK = re.compile(rb" # awayrun:([\w.-]+)")
# Vixie cron and BusyBox each have their own words for a missing crontab.
NO_CRONTAB = re.compile(rb"no crontab for|can't open '[^'/]+': No such file")


class Cron:
    """Keeps marked lines in the user's crontab. Every other line keeps its bytes and its place."""

    def warnings(self, cwd: str) -> list[str]:
        if is_cron_running():
            return []
        return ["no cron daemon is running, so nothing will fire; try `sudo service cron start`"]

    def register(self, task: Registration) -> None:
        _replace_in_crontab(task.key, [os.fsencode(line) for line in crontab_lines(task)])

    def start(self, task: Registration) -> None:
        # Cron cannot be asked to fire, so we start the command in cron's bare environment.
        bare = {"HOME": os.path.expanduser("~"), "LOGNAME": getpass.getuser()}
        detach(
            'exec "$@"',
            *task.argv,
            env=bare | {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"},
        )

    def unregister(self, key: str) -> None:
        _replace_in_crontab(key, [])

    def held_keys(self) -> list[str]:
        active = (line for line in _read_crontab() if not line.lstrip().startswith(b"#"))
        return [key for line in active if (key := _key_in(line))]


def is_cron_running() -> bool:
    import psutil

    return any(process.info["name"] in CRON_DAEMONS for process in psutil.process_iter(["name"]))


def crontab_lines(task: Registration) -> list[str]:
    command = " ".join(map(_cron_quoted, task.argv))
    comment = f"# awayrun:{task.key} {re.sub(r'[%#]', '', task.description)}".rstrip(" \\")
    return [
        f"{calendar_field(minutes, 60)} {calendar_field(hours, 24)} * * * {command} {comment}"
        for minutes, hours in task.timetable.hours_by_minutes().items()
    ]


def _cron_quoted(word: str) -> str:
    """Quote a word for cron, which ends a command at a bare `%` and halves backslashes."""
    return "\\%".join(shlex.quote(part).replace("\\", "\\''") for part in word.split("%"))


def _key_in(line: bytes) -> str | None:
    marks = CRON_MARK.findall(line)
    return marks[-1].decode() if marks else None


def _read_crontab() -> list[bytes]:
    done = run_program("crontab", "-l")
    if done.returncode and not NO_CRONTAB.search(done.stderr):
        raise OperatorError(
            f"cannot read your crontab, so it was left alone ({error_output(done)}); "
            "make `crontab -l` work and try again"
        )
    return done.stdout.removesuffix(b"\n").split(b"\n") if done.stdout else []


def _replace_in_crontab(key: str, ours: list[bytes]) -> None:
    before = _read_crontab()
    after = [line for line in before if _key_in(line) != key] + ours
    if after != before:
        run_checked("crontab", "-", stdin=b"".join(line + b"\n" for line in after))


SYSTEMCTL = ("systemctl", "--user")
UNIT_HEADER = "# Written by awayrun, which also removes it.\n"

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
    """Keeps a timer and a service under the user's systemd."""

    def __init__(self) -> None:
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        self._folder = os.path.join(config, "systemd", "user")
        self._files = SystemFiles()

    def warnings(self, cwd: str) -> list[str]:
        if systemd_lingers():
            return []
        return ["systemd stops your tasks when you log out; run `loginctl enable-linger`"]

    def register(self, task: Registration) -> None:
        for name, text in unit_files(task).items():
            self._files.write(os.path.join(self._folder, name), os.fsencode(text))
        run_checked(*SYSTEMCTL, "daemon-reload")
        run_checked(*SYSTEMCTL, "enable", f"{task.key}.timer")
        run_checked(*SYSTEMCTL, "restart", f"{task.key}.timer")

    def start(self, task: Registration) -> None:
        run_checked(*SYSTEMCTL, "start", "--no-block", f"{task.key}.service")

    def unregister(self, key: str) -> None:
        """Remove the units without stopping the service, which may be the caller."""
        timer, service = f"{key}.timer", f"{key}.service"
        run_program(*SYSTEMCTL, "disable", "--now", timer)
        if run_program(*SYSTEMCTL, "is-active", timer).returncode == 0:
            raise OperatorError(f"{timer} is still active; run `systemctl --user stop {timer}`")
        run_program(*SYSTEMCTL, "clean", "--what=state", timer)  # It holds the last firing.
        for name in (timer, service, f"timers.target.wants/{timer}"):
            self._files.remove(os.path.join(self._folder, name))
        run_program(*SYSTEMCTL, "daemon-reload")
        run_program(*SYSTEMCTL, "reset-failed", service)

    def held_keys(self) -> list[str]:
        return [
            name.removesuffix(".timer")
            for name in self._files.names(self._folder)
            if name.endswith(".timer")
            and self._files.read(os.path.join(self._folder, name), 0, len(UNIT_HEADER))
            == UNIT_HEADER.encode()
        ]


def has_systemd() -> bool:
    with suppress(OperatorError):
        return run_program(*SYSTEMCTL, "show", "--property=Version").returncode == 0
    return False


def systemd_lingers() -> bool:
    return os.path.exists(f"/var/lib/systemd/linger/{getpass.getuser()}")


def unit_files(task: Registration) -> dict[str, str]:
    # A backslash at the end of a line would join the next one to it.
    description = task.description.replace("%", "%%").rstrip(" \\")
    # It runs through sh, because systemd refuses quotes and backslashes in the program's own path.
    command = " ".join(map(_systemd_quoted, task.argv))
    calendar = "\n".join(
        f"OnCalendar=*-*-* {calendar_field(hours, 24)}:{calendar_field(minutes, 60)}:00"
        for minutes, hours in task.timetable.hours_by_minutes().items()
    )
    return {
        f"{task.key}.service": UNIT_HEADER
        + SERVICE.format(description=description, command=command),
        f"{task.key}.timer": UNIT_HEADER + TIMER.format(description=description, calendar=calendar),
    }


def _systemd_quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"}
    return '"' + "".join(escapes.get(character, character) for character in word) + '"'


LABEL_PREFIX = "awayrun."
PROTECTED_FOLDERS = (
    *("~/Desktop", "~/Documents", "~/Downloads"),
    *("~/Library/CloudStorage", "~/Library/Mobile Documents", "/Volumes"),
)
EXITS_OF_NO_DOMAIN = (112, 125)
NEEDS_A_LOGIN = "launchd runs your tasks only while you are logged in at the screen"
# `bootout` returns before the label is free, and `bootstrap` fails until it is.
SETTLE_SECONDS = 15
SETTLE_RETRY_SECONDS = 0.25
# The arguments are the pid, the service, its domain and its plist, which is gone after a removal.
RELOAD_AFTER_EXIT = f"""
while kill -0 "$1"; do sleep 1; done
launchctl bootout "$2"
for _ in $(seq {SETTLE_SECONDS}); do
  if [ ! -f "$4" ] || launchctl bootstrap "$3" "$4"; then break; fi
  sleep 1
done
"""


class Launchd:
    """Keeps a launch agent in the user's login session."""

    def __init__(self) -> None:
        self._folder = os.path.expanduser("~/Library/LaunchAgents")
        self._files = SystemFiles()

    def warnings(self, cwd: str) -> list[str]:
        import psutil

        if run_program("launchctl", "print", self._domain).returncode in EXITS_OF_NO_DOMAIN:
            raise OperatorError(
                f"{NEEDS_A_LOGIN}, and you are not; log in there, or set AWAY_SCHEDULER=cron"
            )
        folder = f"{os.path.realpath(cwd)}/".lower()
        # A framework build of Python runs as Python.app, whatever sys.executable says.
        warnings = [
            f"macOS keeps scheduled tasks out of {name}; move {cwd} elsewhere, "
            f"or give Full Disk Access to {psutil.Process().exe()}"
            for name in PROTECTED_FOLDERS
            if folder.startswith(f"{os.path.realpath(os.path.expanduser(name))}/".lower())
        ]
        if "SSH_CONNECTION" in os.environ:
            warnings.append(f"{NEEDS_A_LOGIN}; stay so, and log in there again after a restart")
        return warnings

    def register(self, task: Registration) -> None:
        self._files.write(self._plist(task.key), property_list(task))
        os.chmod(self._plist(task.key), 0o644)  # launchd refuses one that others may write.
        if self._unload(task.key):
            load = ("launchctl", "bootstrap", self._domain, self._plist(task.key))
            if not _wait_until(lambda: run_program(*load).returncode == 0):
                run_checked(*load)

    def start(self, task: Registration) -> None:
        run_checked("launchctl", "kickstart", self._service(task.key))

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
        """Unload the agent. If it is running, have that done when it exits and return False."""
        service = self._service(key)
        loaded = run_program("launchctl", "print", service)
        if loaded.returncode:
            return True
        if running := re.search(rb"^\s*pid = (\d+)$", loaded.stdout, re.MULTILINE):
            pid = running[1].decode()
            detach(RELOAD_AFTER_EXIT, pid, service, self._domain, self._plist(key))
            return False
        run_program("launchctl", "bootout", service)
        if not _wait_until(lambda: run_program("launchctl", "print", service).returncode != 0):
            raise OperatorError(f"{service} is still loaded; run `launchctl bootout {service}`")
        return True

    @property
    def _domain(self) -> str:
        if sys.platform == "win32":
            raise OperatorError("Windows has no launchd; unset AWAY_SCHEDULER")
        return f"gui/{os.getuid()}"

    def _plist(self, key: str) -> str:
        return os.path.join(self._folder, f"{LABEL_PREFIX}{key}.plist")

    def _service(self, key: str) -> str:
        return f"{self._domain}/{LABEL_PREFIX}{key}"


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + SETTLE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(SETTLE_RETRY_SECONDS)
    return True


def property_list(task: Registration) -> bytes:
    # Unlike StartInterval, a calendar makes up a firing that was missed in sleep.
    calendar = [
        {"Minute": minute} | ({} if hour is None else {"Hour": hour})
        for minutes, hours in task.timetable.hours_by_minutes().items()
        for hour in ([None] if len(hours) == 24 else hours)
        for minute in minutes
    ]
    return plistlib.dumps(
        {
            "Label": LABEL_PREFIX + task.key,
            "ProgramArguments": list(task.argv),
            "StartCalendarInterval": calendar,
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # Otherwise builds and tests run throttled.
        }
    )


# There is no XML declaration, as Register-ScheduledTask rejects one that names UTF-8.
# The settings undo defaults that stop a task on battery or after 72 hours, or slow it down.
TASK_XML = """<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{description}</Description></RegistrationInfo>
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>{start:%Y-%m-%dT%H:%M:%S}</StartBoundary>
      {repetition}
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <WakeToRun>{wake}</WakeToRun>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>"{program}"</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>"""
REPETITION = "<Repetition><Interval>PT{minutes}M</Interval><Duration>P1D</Duration></Repetition>"

# Errors go to stdout as plain text: under -EncodedCommand, stderr is serialised XML.
POWERSHELL_SCRIPT = """$ErrorActionPreference = 'Stop'; $ProgressPreference = 'SilentlyContinue'
try {{ {body} }} catch {{ Write-Output $_.Exception.Message; exit 1 }}"""
# The description also matches the tasks that away-run's arm.ps1 left.
OUR_TASKS = (
    "Get-ScheduledTask | Where-Object { $_.TaskPath -eq '\\' -and $_.TaskName -like 'away*' "
    "-and $_.Description -match '^away-?run' }"
)


class TaskScheduler:
    """Keeps a task in Windows Task Scheduler, through PowerShell."""

    def warnings(self, cwd: str) -> list[str]:
        return ["tasks run only while you are signed in; lock the screen, do not sign out"]

    def register(self, task: Registration) -> None:
        data = f"[Convert]::FromBase64String('{_utf16_base64(task_xml(task))}')"
        xml = f"[Text.Encoding]::Unicode.GetString({data})"
        _powershell(f"Register-ScheduledTask -TaskName '{task.key}' -Xml ({xml}) -Force")

    def start(self, task: Registration) -> None:
        _powershell(f"Start-ScheduledTask -TaskName '{task.key}'")

    def unregister(self, key: str) -> None:
        _powershell(
            f"{OUR_TASKS} | Where-Object TaskName -eq '{key}' "
            "| Unregister-ScheduledTask -Confirm:$false"
        )

    def held_keys(self) -> list[str]:
        return _powershell(f"{OUR_TASKS} | ForEach-Object TaskName").splitlines()


def task_xml(task: Registration) -> str:
    zone, minutes = machine_zone(), task.timetable.every_minutes
    return TASK_XML.format(
        description=escape(task.description, quote=False),
        repetition=REPETITION.format(minutes=minutes) if minutes < DAY_MINUTES else "",
        start=datetime.fromtimestamp(task.timetable.next_after(time.time(), zone), zone),
        wake=str(task.wake_machine).lower(),
        program=escape(task.argv[0], quote=False),
        arguments=escape(subprocess.list2cmdline(task.argv[1:]), quote=False),
    )


def _utf16_base64(text: str) -> str:
    """Encode text for PowerShell, so that no quoting rule or code page can change it."""
    return base64.b64encode(text.encode("utf-16-le")).decode()


def _powershell(body: str) -> str:
    script = _utf16_base64(POWERSHELL_SCRIPT.format(body=body))
    return run_checked("powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", script)


BACKENDS: dict[str, Callable[[], Backend]] = {
    "systemd": Systemd,
    "cron": Cron,
    "launchd": Launchd,
    "task-scheduler": TaskScheduler,
}
