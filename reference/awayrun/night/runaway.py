"""Notices a command that would fill the disk with its output or its files, and frees the space."""

from collections.abc import Sequence

from awayrun.night.runtime import Runtime
from awayrun.ports import Files

MAX_LOG_BYTES = 100_000_000
KEPT_BYTES = 1_000_000  # A log that is cut keeps this much of its start, and of its end.
CUT_NOTE = b"\n[The middle of this log was cut, since it grew too large.]\n"
# On a small disk the limits are lower: this share of what was free when the command started.
SHARE_OF_FREE = 0.5
SHARE_OF_FREE_FOR_LANE = 0.9
LEAST_LIMIT_BYTES = 10_000_000


class RunawayWatch:
    def __init__(self, runtime: Runtime, lane: int, logs: Sequence[str]) -> None:
        """`lane` is 0 if only the logs are to be watched."""
        self._runtime, self._lane, self._logs = runtime, lane, logs
        self._free = free = runtime.files.free_bytes(runtime.settings.scratch)
        self._max_log = int(max(min(MAX_LOG_BYTES, free * SHARE_OF_FREE), LEAST_LIMIT_BYTES))
        allowed = runtime.settings.lane_max_gb * 1e9
        self._max_growth = max(min(allowed, free * SHARE_OF_FREE_FOR_LANE), LEAST_LIMIT_BYTES)
        self._measure_at = self._max_growth
        self.problem = ""

    def has_run_away(self) -> bool:
        """Return whether a limit has been passed. `problem` then says which."""
        files = self._runtime.files
        if not self.problem and any(files.read(log, self._max_log, 1) for log in self._logs):
            self.problem = f"it printed more than {self._max_log / 1e6:.0f} MB"
        # Measuring a lane is slow, so that waits until the disk has lost as much as is allowed.
        lost = self._free - files.free_bytes(self._runtime.settings.scratch)
        if self._lane and not self.problem and lost > self._measure_at:
            self._measure_at = lost + self._max_growth / 20
            if self._runtime.workspace.growth(self._lane) > self._max_growth:
                self.problem = f"it wrote more than {self._max_growth / 1e9:.2g} GB of files"
        return bool(self.problem)

    def free_space(self) -> None:
        """Call this once the command has ended. The lane keeps its small files, such as source."""
        for log in self._logs:
            cut_log(self._runtime.files, log)
        if self._lane:
            self._runtime.workspace.discard_growth(self._lane)


def cut_log(files: Files, path: str) -> None:
    """Keep only the start and the end of a long log. This works on a full disk."""
    if files.read(path, 3 * KEPT_BYTES, 1):
        start, end = files.read(path, 0, KEPT_BYTES) or b"", files.read(path, -KEPT_BYTES) or b""
        files.remove(path)
        files.append(path, start + CUT_NOTE + end)


def cut_logs(files: Files, scratch: str) -> None:
    """Cut every long log of a command in the scratch folder, to make room on a full disk."""
    for name in files.names(scratch):
        if name.endswith((".log", ".err")) and name != "watchdog.log":
            cut_log(files, f"{scratch}/{name}")
