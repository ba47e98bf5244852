"""The ports that one watchdog runs on."""

from typing import NamedTuple

from awayrun.ports.machine import Clock, Files, Locks, Notifier
from awayrun.ports.processes import Processes, Waiter
from awayrun.ports.workspace import Workspace


class Ports(NamedTuple):
    clock: Clock
    files: Files
    locks: Locks
    processes: Processes
    waiter: Waiter
    workspace: Workspace
    notifier: Notifier
    circuit_path: str  # The account's breaker, or a dry run's own.
