"""Reads Codex's error messages. Its output has no error codes, so the words decide."""

import json
import re
from contextlib import suppress
from datetime import datetime, tzinfo

from awayrun.engines.output import mapping, short_line, string
from awayrun.outcomes import Kind, Outcome
from awayrun.text.times import MONTHS, UNIT_SECONDS

MAX_MESSAGE_CHARS = 4000
STATUSES: dict[int, Kind] = {
    401: "auth",
    402: "billing",
    403: "auth",
    408: "transient",
    413: "context",
    429: "transient",
}
# The first that is found counts. Those with `^` come early, since any server's text follows them.
FAMILIES: tuple[tuple[Kind, str], ...] = (
    ("transient", r"^rate limit exceeded"),
    ("limit", r"(?:hit|reached) your usage limit|usage.limit.(?:has been |was )?reached"),
    ("context", r"out of room|context.(?:window|length)"),
    ("transient", r"^stream (?:disconnected|error)|^connection failed"),
    (
        "billing",
        r"out of credits|spend.(?:cap|limit)|quota exceeded|insufficient_quota"
        r"|to use codex with your chatgpt plan|usage.not.included",
    ),
    ("auth", r"could not be refreshed|(?:sign|log) in again|not logged in|incorrect api key"),
    ("usage_error", r"^\{"),  # The service's own JSON is shown only for a bad request.
    ("budget", r"budget (?:reached|exceeded|exhausted)"),
    (
        "transient",
        r"high demand|at capacity|capacity unavailable|overloaded|discovery failed|timed out"
        r"|error sending request|exceeded retry limit|reading the server response",
    ),
    ("usage_error", r"flagged|model.*(?:not exist|not.found|not supported)|invalid (?:prompt|req)"),
)

_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})")
_SCOPE = re.compile(r"usage limit for (.+?)\.(?: |$)")
_RESET_AT = re.compile(
    r"try again (?:at|on) (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (\d{4}),? (?:at )?)?"
    r"(\d\d?):(\d\d) ?([ap]m)?"
)
_RESET_IN = re.compile(r"try again in ([^.]+)")


def read_error(message: str, now: float, zone: tzinfo, otherwise: Kind = "error") -> Outcome:
    words = " ".join(message[:MAX_MESSAGE_CHARS].lower().split())
    kind = next((kind for kind, pattern in FAMILIES if re.search(pattern, words)), None)
    if found := _STATUS.match(words):
        status = int(found[1])
        stated = STATUSES.get(status, "transient" if status >= 500 else "usage_error")
        is_refined = status in (400, 429) and kind in ("limit", "billing", "context")
        kind = kind if is_refined else stated
    reason = short_line(_unwrapped(message)) or "Failed without a message"
    if kind != "limit":
        return Outcome(kind or otherwise, reason)
    named = _SCOPE.search(words)
    scope = named[1].replace(" ", "-") if named and named[1] != "codex" else "all"
    return Outcome("limit", reason, scope, _reset(words, now, zone))


def _unwrapped(message: str) -> str:
    """Return the sentence in a message that is the service's JSON, or else the message."""
    with suppress(ValueError, RecursionError):
        body = mapping(json.loads(message))
        return string(mapping(body.get("error")).get("message") or body.get("detail")) or message
    return message


def _reset(words: str, now: float, zone: tzinfo) -> int | None:
    """Return the reset. It is in the local zone, and a bare time is today's even if it is past."""
    if waits := _RESET_IN.findall(words):
        parts = re.findall(r"\b(\d{1,6}|an?) (day|hour|minute|second)", waits[-1])
        seconds = sum((int(n) if n.isdigit() else 1) * UNIT_SECONDS[unit[0]] for n, unit in parts)
        if seconds:
            return int(now) + seconds
    if not (times := _RESET_AT.findall(words)):
        return None
    month, day, year, hour, minute, half = times[-1]
    hour = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    try:
        date = datetime.fromtimestamp(now, zone)
        if month:
            date = datetime(int(year), MONTHS.index(month) + 1, int(day), tzinfo=zone)
        moment = date.replace(hour=hour, minute=int(minute), second=0, microsecond=0)
        first, second = (int(moment.replace(fold=fold).timestamp()) for fold in (0, 1))
    except (ValueError, OverflowError):
        return None
    # When the clocks go back, an hour comes twice.
    return second if first + 60 < now and first < second else first
