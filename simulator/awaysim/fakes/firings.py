"""When the night's task starts a watchdog: at each firing, and soon after one has died."""

from math import inf

from awayrun.system.schedulers.restart import REST_SECONDS, after_death

FIRING_SECONDS = 60


class Firings:
    def __init__(self, first: float) -> None:
        self._first = self._not_before = first
        self._restart_at, self._started_at, self._deaths = inf, first, 0
        self._is_supervised = False

    def next(self, now: float) -> float:
        if self._restart_at < inf:  # Its task still runs, so firings are skipped.
            return max(self._restart_at, self._not_before)
        periods = -((self._first - max(now, self._not_before)) // FIRING_SECONDS)
        return self._first + periods * FIRING_SECONDS

    def started(self, now: float) -> None:
        self._started_at, self._restart_at, self._is_supervised = now, inf, True
        self.pause(now, 0.001)

    def died(self, now: float) -> None:
        if not self._is_supervised:
            return
        self._deaths, delay = after_death(self._deaths, now - self._started_at)
        if delay is None:
            self.pause(now, REST_SECONDS)
        else:
            self._restart_at = now + delay

    def rebooted(self) -> None:
        """The process that would restart the watchdog is gone too."""
        self._is_supervised, self._restart_at, self._deaths = False, inf, 0

    def refused(self, now: float) -> None:
        self.pause(now, REST_SECONDS)

    def pause(self, now: float, seconds: float) -> None:
        self._not_before = max(self._not_before, now + seconds)
