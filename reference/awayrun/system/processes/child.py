"""A child of ours, or one adopted from an earlier watchdog."""

from subprocess import Popen
from typing import NamedTuple

from awayrun.ports.processes import Force
from awayrun.system.processes.table import ProcessRef, Table


class Identity(NamedTuple):
    pid: int
    group: bool  # Signals go to its whole process group, as a shell does not pass them on.
    birth: str

    def __str__(self) -> str:
        return f"{self.pid}:{'group' if self.group else 'alone'}:{self.birth}"

    @classmethod
    def parse(cls, text: str) -> "Identity | None":
        try:
            pid, reach, birth = text.split(":", 2)
            return cls(int(pid), reach == "group", birth) if int(pid) > 0 else None
        except ValueError:
            return None


class _Signalled:
    def __init__(self, table: Table, identity: Identity) -> None:
        self._table = table
        self._identity = identity

    @property
    def identity(self) -> str:
        return str(self._identity)

    def is_running(self) -> bool:
        raise NotImplementedError

    def signal(self, force: Force) -> None:
        if self.is_running():
            self._table.signal(self._identity.pid, force, self._identity.group)


class OwnChild(_Signalled):
    def __init__(self, table: Table, process: Popen[bytes], group: bool) -> None:
        entry = table.find(process.pid)
        super().__init__(table, Identity(process.pid, group, entry.birth if entry else ""))
        self._process = process

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def is_running(self) -> bool:
        return self.exit_code is None


class AdoptedChild(_Signalled):
    def __init__(self, table: Table, identity: Identity, entry: ProcessRef) -> None:
        super().__init__(table, identity)
        self._entry = entry

    @property
    def exit_code(self) -> None:
        return None

    def is_running(self) -> bool:
        return self._entry.is_alive()
