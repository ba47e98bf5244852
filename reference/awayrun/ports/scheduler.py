"""Tasks that the operating system starts on a schedule."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

NIGHT_PREFIX = "away-"
JOB_PREFIX = "awayjob-"


class Task(NamedTuple):
    """A firing is skipped while the one before it still runs."""

    name: str  # Starts with NIGHT_PREFIX or JOB_PREFIX; the rest may be any text.
    argv: Sequence[str]  # The program's path is absolute.
    cwd: str
    env: Mapping[str, str]  # Added to the scheduler's own. Secrets are refused.
    log: str  # Takes stdout and stderr. It is rotated, so nothing else should write it.
    every_seconds: float = 0  # Whole minutes that divide a day.
    daily_at: tuple[int, int] | None = None  # Hour and minute, in place of `every_seconds`.
    until: float | None = None  # The first firing after this removes the task, and is its last.
    first_in_seconds: float = 0  # Rounded up to a minute. With 0, firings count from midnight.
    wake_machine: bool = False
    description: str = ""


class Scheduler(Protocol):
    """A refusal, ours or the scheduler's, is an OperatorError."""

    @property
    def name(self) -> str:
        """The scheduler that `install` uses. OperatorError if the machine has none."""

    def name_for(self, usual: str, cwd: str) -> str:
        """The name that the task of `cwd` has, or would get. It asks no other program."""

    def standstill(self) -> str:
        """Why installed tasks are sure not to fire, then `; ` and the fix. Empty if they may."""

    def check(self, task: Task) -> list[str]:
        """Refuse what `install` would, changing nothing. Returns warnings, each with its fix."""

    def install(self, task: Task) -> None:
        """Replaces a task of the same name."""

    def start_now(self, name: str) -> None:
        """Fire once, as the scheduler would, and return without waiting."""

    def remove(self, name: str) -> None:
        """It is gone when this returns, if it ever was there. A running firing goes on."""

    def names(self) -> list[str]:
        """Our tasks that the schedulers really hold, sorted."""

    def next_firing(self, name: str) -> float | None:
        """Epoch seconds, or None for an unknown task. It asks no other program."""
