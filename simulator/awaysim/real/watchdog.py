"""The watchdog process of a real scenario, run as `python -m awaysim.real.watchdog AWAY_ENV`.

Files, locks, processes and git are the deployed ones. Time and notifications go through the shared
clock.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from awayrun.config.env_file import parse_settings
from awayrun.git.workspace import GitWorkspace
from awayrun.layout import STATE_FILE
from awayrun.night.loop import run_night
from awayrun.ports import Child, Command, Force, Ports
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.processes.port import Identity, SystemProcesses, native_table
from awayrun.system.processes.table import Table
from awayrun.system.waiter import SystemWaiter
from awaysim.real.posix_line import runnable
from awaysim.scenario.shell import START_SECONDS
from awaysim.stub.timing import CLOCK_VARIABLE, ClockClient


class _Clock(SystemClock):
    def __init__(self, client: ClockClient) -> None:
        self._client = client

    def now(self) -> float:
        return self._client.wall

    def elapsed(self) -> float:
        return self._client.elapsed

    def sleep(self, seconds: float) -> None:
        self._client.pause(seconds, lambda: False)


class _ShellCommand:
    """A shell command that lasts as long on the night's clock as it does in memory."""

    def __init__(self, child: Child, client: ClockClient) -> None:
        self.process = child
        self.identity, self.signal = child.identity, child.signal
        self.until = client.elapsed + START_SECONDS
        self._client = client

    @property
    def exit_code(self) -> int | None:
        return self.process.exit_code

    def is_running(self) -> bool:
        return self.process.is_running() or self._client.elapsed < self.until


class _Processes(SystemProcesses):
    def __init__(self, client: ClockClient) -> None:
        super().__init__(cast(Table, _TellingTable(client)))
        self._client = client

    def spare_cores(self) -> float:
        return 64  # A scenario must not depend on how busy this machine is.

    def spawn(self, command: Command) -> Child:
        is_shell = isinstance(command.argv, str)
        child = super().spawn(runnable(command))
        return cast(Child, _ShellCommand(child, self._client)) if is_shell else child


class _Waiter(SystemWaiter):
    def __init__(self, client: ClockClient) -> None:
        super().__init__(_Clock(client))
        self._client = client

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        until, pids = self._client.elapsed + seconds, []
        for child in children:
            process = child
            if isinstance(child, _ShellCommand):
                until, process = min(until, child.until), child.process
            if process.is_running() and (identity := Identity.parse(child.identity)):
                pids.append(identity.pid)
        if not self.shutting_down and all(child.is_running() for child in children):
            self._client.ask("wait", until=until, children=pids)


class _Notifier:
    def __init__(self, client: ClockClient) -> None:
        self._client = client

    def send(self, title: str, body: str, key: str = "") -> None:
        self._client.ask("notice", title=title, body=body)


class _TellingTable:
    """A process table that tells the shared clock of each signal, so that it wakes the process."""

    def __init__(self, client: ClockClient) -> None:
        self._client = client
        self._table = native_table()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)

    def signal(self, pid: int, force: Force, group: bool = False) -> None:
        self._table.signal(pid, force, group)
        self._client.ask("signalled", pid=pid)


def main(env_file: Path) -> int:
    client = ClockClient(int(os.environ[CLOCK_VARIABLE]), os.getpid())
    clock, armed_at = _Clock(client), env_file.stat().st_mtime
    settings = parse_settings(
        env_file.read_bytes(), str(env_file), os.environ, armed_at, clock.zone
    )
    ports = Ports(
        clock,
        SystemFiles(),
        SystemLocks(),
        _Processes(client),
        _Waiter(client),
        GitWorkspace(settings.worktree, settings.run_dir, settings.scratch),
        _Notifier(client),
        f"{Path.home()}/{STATE_FILE}",
    )
    return run_night(settings, ports, lambda line: client.ask("log", line=line))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
