"""Child processes, and waiting for something to happen."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from awayrun.config.reach import Reach

Force = Literal["interrupt", "terminate", "kill"]


class Confinement(NamedTuple):
    """All that a sandboxed command may write to and connect to."""

    writable: tuple[str, ...]  # It also gets a temporary folder of its own.
    ports: tuple[int, ...] = ()  # Services on this machine's loopback.
    hosts: tuple[str, ...] = ()  # These are reached through an HTTP proxy.

    @property
    def reach(self) -> Reach:
        return Reach(self.ports, self.hosts)


class Command(NamedTuple):
    argv: Sequence[str] | str  # A string is a line for the shell.
    cwd: str
    marker: str  # Carried by the whole process tree, so that `sweep` finds it.
    stdout: str  # A path; the file is made afresh.
    stderr: str = ""  # A path. Empty: into stdout.
    stdin: str = ""  # A path. Empty: no input.
    env: Mapping[str, str | None] = MappingProxyType({})  # Changes to ours; None removes.
    confinement: Confinement | None = None


class Child(Protocol):
    @property
    def identity(self) -> str:
        """Names this process to `adopt`, and never another that gets the same pid."""

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal. None while it runs, and always for an adopted child."""

    def is_running(self) -> bool: ...

    def signal(self, force: Force) -> None:
        """Nothing happens if it has ended."""


class Processes(Protocol):
    @property
    def pid(self) -> int: ...

    def find(self, program: str) -> str | None:
        """The absolute path that `spawn` would run now."""

    def sandbox_problem(self) -> str | None:
        """Why claude's sandbox and `Confinement` cannot work here, with the fix; else None."""

    def new_session_id(self) -> str:
        """A fresh UUID."""

    def spawn(self, command: Command) -> Child:
        """The child outlives us, and gets no Ctrl-C from our terminal. OSError if it fails."""

    def adopt(self, identity: str) -> Child | None:
        """An earlier process's child, if it is still running."""

    def kill_tree(self, prefix: str, spare: Collection[str] = ()) -> int:
        """Kill each process whose marker starts so and is not spared; return how many.

        They are gone when this returns.
        """


class Waiter(Protocol):
    @property
    def shutting_down(self) -> bool:
        """We have been asked to exit, as by SIGTERM."""

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        """Return after `seconds` by either clock, or sooner:

        - at once when one of `children` has ended or, once only, a shutdown is asked for;
        - within a second when one of `paths` has appeared, changed or gone since the previous
          `wait` returned, or the wall clock has been stepped.
        """
