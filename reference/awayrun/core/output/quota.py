"""What a `rate_limit_info` object says about the account's windows."""

from awayrun.core.output.fields import Event, epoch, mapping, number, string

MODEL_FAMILIES = ("opus", "sonnet", "haiku", "fable")
SHARED_WINDOWS = ("five_hour", "seven_day")
MAX_WINDOWS = 16
MAX_NAME_CHARS = 64


def _windows(info: Event) -> dict[str, Event]:
    """Older releases describe one window only, at the top level."""
    listed = list(mapping(info.get("unifiedWindows")).items())[:MAX_WINDOWS]
    claim = string(info.get("rateLimitType"))
    return ({claim: info} if claim else {}) | {name: mapping(each) for name, each in listed}


def utilizations(info: Event) -> dict[str, tuple[float, int]]:
    found = {}
    for name, window in _windows(info).items():
        used, resets_at = number(window.get("utilization")), epoch(window.get("resetsAt"))
        if used is not None and resets_at:
            found[name[:MAX_NAME_CHARS]] = (min(used, 1.0), resets_at)
    return found


def latest_spent_reset(info: Event, names: tuple[str, ...] | None = None) -> int | None:
    resets = [
        epoch(window.get("resetsAt")) or 0
        for name, window in _windows(info).items()
        if (names is None or name in names)
        and (window.get("status") == "rejected" or (number(window.get("utilization")) or 0) >= 1)
    ]
    return max(resets, default=0) or None


def is_refusal(info: Event) -> bool:
    """`rejected` alone is not one: overage may pay, and a passing 429 names no window."""
    return (
        info.get("status") == "rejected"
        and info.get("isUsingOverage") is not True
        and bool(string(info.get("rateLimitType")) or epoch(info.get("resetsAt")))
    )


def refusal_scope(info: Event) -> str | None:
    """None where the window's name does not tell."""
    claim = string(info.get("rateLimitType"))
    if claim in SHARED_WINDOWS:
        return "all"
    return next((family for family in MODEL_FAMILIES if family in claim), None)
