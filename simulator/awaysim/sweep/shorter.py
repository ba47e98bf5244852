"""Which prescribed waits the figures would support making shorter."""

from awayrun.core.breaker import LONG_WAIT_PROBE_SECONDS, PROBE_DELAYS_SECONDS
from awayrun.core.config.settings import Settings

# A wait that costs less of the night than this is not worth shortening.
NEGLIGIBLE_PCT = 0.1
LEAST_SECONDS = 60
IDLE_TIMEOUT = "idle timeout"
PRESCRIBED_SECONDS: dict[str, float] = {
    **{f"probe after {kind}": longest for kind, (_, longest) in PROBE_DELAYS_SECONDS.items()},
    "probe after late reset": LONG_WAIT_PROBE_SECONDS,
    IDLE_TIMEOUT: Settings._field_defaults["idle_min"] * 60,
}


def shorter_value(cause: str, pct: float, longest_silence: float) -> int | None:
    """Whole minutes, in seconds, at which it would be negligible if it shrank in proportion.

    A refused probe costs nothing, but a timeout must outlast every healthy silence.
    """
    prescribed = PRESCRIBED_SECONDS.get(cause, 0)
    if pct <= NEGLIGIBLE_PCT:
        return None
    least = LEAST_SECONDS + (longest_silence if cause == IDLE_TIMEOUT else 0)
    seconds = int(max(prescribed * NEGLIGIBLE_PCT / pct, least) // 60 * 60)
    return seconds if seconds < prescribed else None
