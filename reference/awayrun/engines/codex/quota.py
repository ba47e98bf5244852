"""An account's windows and credits, and whether its next responses could be paid for.

The service spends purchased credits once a window is full, and neither asks nor tells. A reading
comes only after a response, so the last part of each window is left unused.
"""

from collections.abc import Mapping
from typing import Any

from awayrun.engines.output import epoch, mapping, number, string
from awayrun.outcomes import SHORT_WINDOW, WEEKLY_WINDOW, RunFacts, is_nearly_full

SHARED_LIMIT = "codex"  # Other limits are for one model.
MINUTES_PER_DAY = 1440
MAX_WINDOWS = 16


class Quota:
    def __init__(self) -> None:
        self.has_credits = True  # It is so until the service says otherwise.
        # By limit and window: the utilization, the reset, and the most that it rose at once.
        self._windows: dict[tuple[str, str], tuple[float, int, float]] = {}

    def take(self, limits: Mapping[str, Any]) -> None:
        """Take a reading in the spelling of either the rollout file or the app server."""
        if balance := mapping(limits.get("credits")):
            has_some = _either(balance, "has_credits", "hasCredits") is not False
            self.has_credits = has_some or balance.get("unlimited") is True
        limit = string(_either(limits, "limit_id", "limitId")) or SHARED_LIMIT
        for slot in ("primary", "secondary"):
            window = mapping(limits.get(slot))
            percent = number(_either(window, "used_percent", "usedPercent"))
            if percent is None or len(self._windows) > MAX_WINDOWS:
                continue
            minutes = number(_either(window, "window_minutes", "windowDurationMins"))
            is_short = minutes < MINUTES_PER_DAY if minutes else slot == "primary"
            key, used = (limit, SHORT_WINDOW if is_short else WEEKLY_WINDOW), min(percent / 100, 1)
            before, _, rise = self._windows.get(key, (used, 0, 0))
            reset = epoch(_either(window, "resets_at", "resetsAt")) or 0
            self._windows[key] = used, reset, max(rise, used - before)

    def fill(self, facts: RunFacts) -> None:
        facts.windows = {
            name: (used, reset)
            for (limit, name), (used, reset, _) in self._windows.items()
            if limit == SHARED_LIMIT and reset
        }
        nearly_full = [
            reset
            for used, reset, rise in self._windows.values()
            if self.has_credits and is_nearly_full(used, rise)
        ]
        facts.nears_overage = bool(nearly_full)
        facts.overage_ends_at = max(nearly_full, default=0) or None


def _either(fields: Mapping[str, Any], first: str, second: str) -> object:
    return fields.get(first, fields.get(second))
