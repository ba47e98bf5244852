"""Where times and values fall in a drawing of timelines."""

from collections.abc import Sequence
from datetime import datetime
from math import ceil

from awayrun.report.timeline import Curve, Timeline

DAY_SECONDS = 86_400
SHORTEST_AXIS_SECONDS = 5
TICK_STEPS_SECONDS = (
    *(1, 5, 15, 30),
    *(minutes * 60 for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 6, 12)),
)


class Axis:
    """One scale for several nights. Those of different days line up by their time of day."""

    def __init__(self, nights: Sequence[Timeline]) -> None:
        self._first = nights[0]
        self._start = min(night.start - self._shift(night) for night in nights)
        end = max(night.end - self._shift(night) for night in nights)
        self._seconds = max(end - self._start, SHORTEST_AXIS_SECONDS)
        spends = (curve for night in nights for curve in night.curves if curve.is_money)
        self._most_usd = max((curve.points[-1][1] for curve in spends), default=0) or 1

    def across(self, night: Timeline, at: float) -> float:
        """From 0 to 1."""
        return min(1, max(0, (at - self._shift(night) - self._start) / self._seconds))

    def height(self, curve: Curve, value: float) -> float:
        """From 0 to 1."""
        return min(1, max(0, value / self._most_usd if curve.is_money else value))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round local times, and how far across each is."""
        least = self._seconds / most
        days = ceil(least / DAY_SECONDS) * DAY_SECONDS
        step = next((step for step in TICK_STEPS_SECONDS if step >= least), days)
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < DAY_SECONDS else "%m-%d"
        zone = self._first.zone
        offset = datetime.fromtimestamp(self._start, zone).utcoffset()
        first = self._start + -(self._start + (offset.total_seconds() if offset else 0)) % step
        times = range(round(first), int(self._start + self._seconds) + 1, step)
        return [
            (self.across(self._first, at), datetime.fromtimestamp(at, zone).strftime(form))
            for at in times
        ]

    def _shift(self, night: Timeline) -> float:
        return round((night.start - self._first.start) / DAY_SECONDS) * DAY_SECONDS
