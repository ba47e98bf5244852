"""Find the CLI's own message in a failed run's text, and read it."""

import re
from datetime import tzinfo

from awayrun.core.claude.outcome import Outcome
from awayrun.core.output import wording
from awayrun.core.output.fields import short_line

# A message may go on for a few lines, as with a reset on a line of its own.
MAX_MESSAGE_LINES = 3
# The CLI's messages begin with their subject: "You've hit", "Claude AI usage limit".
MAX_LEAD_CHARS = 12

_CONTINUATION = re.compile(r"\r?\n(?= {0,8}(?:[·∙•]|\(\w{1,16}[/)]))")
# An answer may begin like a limit: "Usage limit reached banner is fixed".
_WHOLE_LIMIT = re.compile(r"(?i)^you|\breset|\|\d|(?:reached|exceeded|exhausted)(?:$| ?[^\w ])")
_NOISE = re.compile(r"\W*$|at .*(?:\)|\d)$|(?:Node\.js|Bun) v\d|\d+ \|")


def read_error(text: str, status: int, now: float, zone: tzinfo) -> Outcome | None:
    """`text` is known to be an error message. `status` is the HTTP status, or 0."""
    worded = read_output(text, now, zone, has_failed=True)
    kind = wording.with_status(worded.kind if worded else None, status)
    if kind is None or (worded and worded.kind == kind):
        return worded
    return Outcome(kind, short_line(text) or f"HTTP {status}")


def read_output(text: str, now: float, zone: tzinfo, *, has_failed: bool) -> Outcome | None:
    """Unless the run is known to have failed, only a line that can be no answer counts."""
    lines = _lines(text)
    best: tuple[int, int, wording.Wording] | None = None
    readings = {line: wording.read_line(line) for line in set(lines)}
    for index, line in enumerate(lines):
        if found := readings[line]:
            if has_failed:
                rank = _rank_in_failure(found, len(lines))
            else:
                rank = _rank_in_doubt(found, index, lines)
            # The last of equals wins, unless it only goes on from the line before.
            if rank and (best is None or rank > best[0] or _supersedes(rank, index, found, best)):
                best = (rank, index, found)
    if best is None:
        return None
    _, index, found = best
    return _outcome(found, lines[index : index + MAX_MESSAGE_LINES], now, zone)


def last_meaningful_line(text: str) -> str:
    """Passes over the stack trace and version line that follow a crash."""
    return short_line(next((line for line in reversed(_lines(text)) if not _NOISE.match(line)), ""))


def _lines(text: str) -> list[str]:
    lines = _CONTINUATION.sub(" ", text).split("\n")
    return [plain for line in lines if line and (plain := wording.plain(line))]


def _rank_in_failure(found: wording.Wording, line_count: int) -> int:
    if found.is_api_error or (found.is_opening and found.kind in ("limit", "billing")):
        return 3
    if found.start <= MAX_LEAD_CHARS:
        return 2
    return 1 if line_count <= MAX_MESSAGE_LINES else 0


def _rank_in_doubt(found: wording.Wording, index: int, lines: list[str]) -> int:
    is_alone = index == 0 and len(lines) <= MAX_MESSAGE_LINES
    if found.is_api_error:
        return int(is_alone or (found.start == 0 and index == len(lines) - 1))
    if found.kind == "limit":
        is_alone = index == 0 and bool(_WHOLE_LIMIT.search(lines[0]))
    return int(is_alone and found.start <= MAX_LEAD_CHARS)


def _supersedes(
    rank: int, index: int, found: wording.Wording, best: tuple[int, int, wording.Wording]
) -> bool:
    best_rank, best_index, _ = best
    is_same_message = index - best_index < MAX_MESSAGE_LINES and found.kind != "limit"
    return rank == best_rank and (found.is_api_error or not is_same_message)


def _outcome(found: wording.Wording, lines: list[str], now: float, zone: tzinfo) -> Outcome:
    kind, reason = found.kind, short_line(lines[0])
    if kind not in ("limit", "billing", "transient"):
        return Outcome(kind, reason)
    model = wording.named_model(lines[0])
    message = " · ".join(lines)
    if kind == "transient" or (kind == "billing" and "reset" not in message):
        return Outcome(kind, reason, model)

    from awayrun.core.output.resets import read_reset

    if kind == "billing":
        return Outcome(kind, reason, model, read_reset(message, now, zone, days_start_utc=True))
    return Outcome(kind, reason, model or "all", read_reset(message, now, zone))
