"""One reason why the breaker is open, and when to ask whether it still is."""

from typing import Any, Literal, NamedTuple

HoldKind = Literal["limit", "outage", "auth", "billing", "overage", "manual"]

# Without a stated reset: the first delay before a probe, doubling up to the second.
PROBE_DELAYS_SECONDS: dict[HoldKind, tuple[int, int]] = {
    "outage": (15, 300),
    "auth": (300, 300),
    "limit": (300, 1800),
    "billing": (1800, 1800),
}
LONG_WAIT_PROBE_SECONDS = 1800
# A message drops the seconds of its reset, so a limit may outlast it by a minute.
JUST_PASSED_SECONDS = 90
JUST_PASSED_PROBE_SECONDS = 10


class Hold(NamedTuple):
    kind: HoldKind
    scope: str  # "all", or a model family.
    reason: str  # As `--status` shows it.
    detail: str  # In claude's words.
    opened_at: float
    until: float
    stated: bool = False  # `until` is a stated reset rather than the cooldown.
    probe_at: float | None = None  # None: never probed.
    probes: int = 0
    met_by: tuple[str, ...] = ()  # The models that were asked for; "" is the default model.
    caller: str = ""  # Set when only this caller is paused.
    announced: bool = True

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.scope, self.caller

    def blocks(self, model: str, caller: str) -> bool:
        if self.caller and self.caller != caller:
            return False
        return self.scope == "all" or self.scope in model.lower() or model in self.met_by

    def with_next_probe(self, now: float, just_passed: bool = False) -> "Hold":
        if just_passed:
            return self._replace(probe_at=now + JUST_PASSED_PROBE_SECONDS, probes=0)
        if self.stated:
            return self._replace(probe_at=now + LONG_WAIT_PROBE_SECONDS)
        first, longest = PROBE_DELAYS_SECONDS[self.kind]
        delay = min(first * 2 ** min(self.probes, 16), longest)
        return self._replace(probe_at=now + delay, probes=self.probes + 1)


def moment(value: object) -> float:
    """A time from a file that people edit; 0 unless it is a plausible one."""
    return value if isinstance(value, int | float) and 0 < value < 1e11 else 0


def read_hold(stored: Any) -> Hold | None:
    try:
        hold = Hold(**{name: stored[name] for name in Hold._fields if name in stored})
        return hold._replace(
            scope=str(hold.scope),
            opened_at=moment(hold.opened_at),
            until=moment(hold.until),
            probe_at=moment(hold.probe_at) or None,
            probes=int(hold.probes),
            met_by=tuple(hold.met_by),
        )
    except (TypeError, ValueError):
        return None
