"""What a fake claude asks of whoever hosts it."""

from collections.abc import Mapping
from typing import NamedTuple

from awaysim.scenario.shell import Edit

__all__ = ["Action", "Commit", "Edit", "Exit", "MarkRow", "Orphan", "Print", "Spend"]


class Print(NamedTuple):
    data: bytes
    to_stderr: bool = False


class Spend(NamedTuple):
    """One model response. The account has been charged already."""

    usd: float
    billed: bool  # To paid overage or an API key.
    turn: int  # Of the step, from 1. It goes on where a session is resumed.
    turns: int


class Orphan(NamedTuple):
    """Start a process that outlives this one."""


class MarkRow(NamedTuple):
    """Change cells of queue.md under the queue lock, as a self-claiming agent does."""

    row_id: str
    cells: Mapping[str, str]
    leased: bool = False  # Also set `lease_until`, one lease from now.


class Commit(NamedTuple):
    """Commit this process's edits in its working folder."""

    message: str


class Exit(NamedTuple):
    code: int  # Negative: die of that signal.


Action = Print | Edit | Spend | Orphan | MarkRow | Commit | Exit
