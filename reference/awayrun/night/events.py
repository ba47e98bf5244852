"""The journal's events, and the line that each one gives in `watchdog.log`.

An event is a flat JSON object with `v` (the format), `t` (epoch seconds) and `event`.
"""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any

from awayrun.config.places import tag_of
from awayrun.text.characters import one_line
from awayrun.text.times import format_moment

JOURNAL_VERSION = 1
MAX_LOG_CHARS = 400

JournalLine = dict[str, Any]


def _up(event: JournalLine, zone: tzinfo) -> str:
    stop = format_moment(event["settings"]["stop_at"], zone)
    return f"watchdog up (pid {event['pid']}); branch {event['branch']}; hard stop {stop}"


def _lane_ready(event: JournalLine, _: tzinfo) -> str:
    state = "was made again, since much of it had been deleted" if "again" in event else "ready"
    return f"lane {event['lane']} {state}"


def _launched(event: JournalLine, _: tzinfo) -> str:
    words = [f"iteration {event['iteration']} starting: {event['role']}"]
    if "row" in event:
        words.append(event["row"])
    words.append(f"model={event.get('model', 'default')}")
    if "lane" in event:
        words.append(f"lane={event['lane']}")
    if "budget_usd" in event:
        words.append(f"budget=${event['budget_usd']:.2f}")
    if "resumed" in event:
        words.append("(resuming its session)")
    return " ".join(words)


def _ended(event: JournalLine, _: tzinfo) -> str:
    about = "~" if "estimated" in event else ""
    line = (
        f"iteration {event['iteration']} rc={event.get('exit_code', '?')}"
        f" {event['seconds']:.0f}s kind={event['kind']}"
        f" cost={about}${event.get('cost_usd', 0):.3f} turns={event.get('turns', 0)}"
    )
    return line if event["kind"] == "ok" else f"{line}: {event.get('reason', '')}"


def _checked(event: JournalLine, _: tzinfo) -> str:
    if event["purpose"] == "check at arming":
        was = "was already passing" if event["passed"] else "did not pass"
        return f"{event['row']}'s check {was} before the night"
    subject = f"{event['row']} " if event["row"] else ""
    verdict = "passed" if event["passed"] else f"failed ({event['problem']})"
    return f"{subject}{event['purpose']} {verdict}"


def _settled(event: JournalLine, _: tzinfo) -> str:
    refund = " (attempt refunded)" if "refund" in event else ""
    return f"{event['row']} {event['result']}{refund}: {event['evidence']}"


def _waiting(event: JournalLine, zone: tzinfo) -> str:
    return f"sleeping until {format_moment(event['until'], zone)} ({event['why']})"


def _claimed(event: JournalLine, _: tzinfo) -> str:
    return f"{event['row']} claimed by {tag_of(event['iteration'])}, attempt {event['attempt']}"


# None: too small a matter for the log.
LINES: dict[str, str | Callable[[JournalLine, tzinfo], str] | None] = {
    "watchdog_up": _up,
    "revived": "the last watchdog did not exit cleanly; recovering",
    "inherited": "taking over after {iteration} earlier iteration(s)",
    "night_resumed": "STOP was removed; the night goes on",
    "adopted": "iteration {iteration} is still running; adopted",
    "swept": "ended {count} leftover process(es)",
    "lock_broken": "broke the queue lock left by {owner}",
    "lane_ready": _lane_ready,
    "lane_failed": "lane {lane} is unusable: {problem}",
    "waiting": _waiting,
    "claimed": _claimed,
    "launched": _launched,
    "spawned": None,
    "interrupted": "interrupting iteration {iteration} ({cause})",
    "ended": _ended,
    "paused": "{row} paused, attempt refunded: {why}",
    "checked": _checked,
    "review_wanted": "{row} goes to review",
    "reviewed": "{row} review: {verdict}",
    "sent_back": "{row} goes back to its agent: {why}",
    "landing": None,
    "settled": _settled,
    "reported": "{row} is reported done; checking",
    "observed": _settled,
    "orchestrated": "iteration {iteration} settled; released {released} claim(s)",
    "closing": "closing out: {reason}",
    "night_ended": "watchdog done after {iterations} iterations: {reason}",
    "watchdog_exit": "watchdog exiting",
}


def describe(event: JournalLine, zone: tzinfo) -> str | None:
    line = LINES.get(event["event"])
    if line is None:
        return None
    return line.format_map(event) if isinstance(line, str) else line(event, zone)


def log_line(at: float, message: str, zone: tzinfo) -> str:
    return f"{format_moment(at, zone)} | {one_line(message, MAX_LOG_CHARS)}"
