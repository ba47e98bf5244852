"""A sighting of a night, as lines and as JSON. It loads no terminal library, so it is quick."""

from typing import Any

from awayrun.core.journal.records import POLLED_CAUSES, Launch
from awayrun.core.text.times import duration
from awayrun.report.commands import CARRY_OVER
from awayrun.report.entries import MEANINGS
from awayrun.report.lookout import Glance
from awayrun.report.story import Note
from awayrun.report.wording import counted, plain, window_name

MAX_NEEDS_SHOWN = 5
MAX_PHRASE_CHARS = 300
ROLE_WORDS = {
    "work": "working",
    "review": "under review",
    "probe": "probing the account",
    "closeout": "writing the summary",
    "orchestrate": "orchestrating",
}
STOP_WORDS = {
    "STOP": "Stopping: what is running may finish, and nothing more starts.",
    "STOP_NOW": "Stopping now: agents are interrupted, and their work is kept.",
}


def doing(seen: Glance) -> str:
    """One sentence."""
    story, ledger = seen.story, seen.story.ledger
    if seen.state == "over":
        return f"Over since {story.at(story.until)}: {story.reason}"
    if seen.state == "closing":
        return f"Closing out: {story.reason}"
    if seen.state == "dead":
        return f"Not running: its watchdog was last heard at {story.at(ledger.updated_at)}"
    if seen.starts_at:
        return f"Armed, to start at {story.at(seen.starts_at)}"
    if seen.state in ("armed", "disarmed"):
        return "Armed, but not started" if seen.state == "armed" else "Stopped before it started"
    if wait := ledger.wait:
        until = waits_until(seen)
        end = f" until {story.at(until)}, {duration(until - story.now)} from now" if until else ""
        return f"Waiting{end}: {wait.why}"
    if busy := story.count("in progress"):
        return f"Working on {counted(busy, 'row')}"
    if ledger.running:
        return ROLE_WORDS[next(iter(ledger.running.values())).role].capitalize()
    return "Getting a lane ready"


def waits_until(seen: Glance) -> float | None:
    wait = seen.story.ledger.wait if seen.state == "waiting" else None
    if not wait or wait.cause in POLLED_CAUSES:
        return None
    return min(wait.until, seen.story.settings.stop_at)


def remedy(seen: Glance) -> str:
    """For a night with no watchdog."""
    story = seen.story
    if seen.state == "disarmed":
        return f"To arm its rows again: {CARRY_OVER}"
    if seen.may_go_on:
        return f"It has time left. To go on: {story.commands.watchdog.line}"
    if seen.state not in ("armed", "dead"):
        return ""
    command = story.commands.watchdog.line
    is_ending = seen.stop or story.now >= story.settings.stop_at
    goal = "write the report" if is_ending else "go on" if seen.state == "dead" else "start"
    if seen.starts_at:
        return f"To start now: {command}"
    if seen.next_firing:
        return f"Its task next fires at {story.at(seen.next_firing)}. To {goal} now: {command}"
    return f"No task is scheduled to start it. To {goal}: {command}"


def progress_of(seen: Glance, launch: Launch) -> str:
    lane = f" in lane {launch.lane}" if launch.lane and seen.story.settings.lanes > 1 else ""
    words = f"{ROLE_WORDS[launch.role]}{lane}, {duration(seen.story.now - launch.started_at)}"
    activity = seen.activities.get(launch.iteration)
    return f"{words}: {activity}" if activity else words


def spend(seen: Glance) -> str:
    story = seen.story
    cap = story.settings.night_cap_usd
    of_cap = "" if cap is None else f" of ${cap:g}"
    return f"{story.cost}{of_cap}{', plus what is running' if story.ledger.running else ''}"


def utilization(seen: Glance) -> str:
    return ", ".join(f"{window_name(name)} {used:.0%}" for name, (used, _) in seen.windows.items())


def hard_stop(seen: Glance) -> str:
    story, at = seen.story, seen.story.settings.stop_at
    return f"{story.at(at)}, {f'in {duration(at - story.now)}' if at > story.now else 'passed'}"


def status_lines(seen: Glance) -> list[str]:
    story, is_over = seen.story, seen.state == "over"
    lines = [f"Night {story.night.name} of {story.repo}", doing(seen), remedy(seen)]
    lines.append(STOP_WORDS[seen.stop] if seen.stop and story.is_alive else "")
    lines = [plain(line) for line in lines if line]
    for launch in story.ledger.running.values() if story.is_alive else ():
        words = f"{launch.row or launch.tag} {progress_of(seen, launch)}"
        lines.append(f"  {plain(words, MAX_PHRASE_CHARS)}")
    facts = {
        "Watchdog": "" if is_over else "alive" if story.is_alive else "not running",
        "Rows": story.tally,
        "Spend": spend(seen),
        "Utilization": utilization(seen),
        "Hard stop": "" if is_over else hard_stop(seen),
        "Next firing": story.at(seen.next_firing) if seen.next_firing else "",
        "Last logged": seen.last_words,
        "Report": seen.report,
    }
    lines += ["", *(f"{name:13}{plain(value)}" for name, value in facts.items() if value)]
    # A missing watchdog has been told of above.
    if needs := [note for note in story.needs() if story.commands.watchdog not in note.commands]:
        lines += ["", "Needs you", *(line for n in needs[:MAX_NEEDS_SHOWN] for line in _lines(n))]
        if len(needs) > MAX_NEEDS_SHOWN:
            lines.append(f"  and {len(needs) - MAX_NEEDS_SHOWN} more; see: away report")
    if steps := story.next_steps() if is_over else ():
        lines += ["", "Next", *(line for step in steps for line in _lines(step))]
    return lines


def _lines(note: Note) -> list[str]:
    words = plain(f"{note.subject} {note.text}", MAX_PHRASE_CHARS)
    return [f"  {words}", *(f"    {plain(command.line)}" for command in note.commands)]


def status_record(seen: Glance) -> dict[str, Any]:
    """Times are epoch seconds."""
    story, ledger = seen.story, seen.story.ledger
    wait = ledger.wait if seen.state == "waiting" else None
    return {
        "night": story.night.name,
        "repo": story.repo,
        "branch": ledger.branch or None,
        "state": seen.state,
        "alive": story.is_alive,
        "doing": doing(seen),
        "fix": remedy(seen) or None,
        "reason": ledger.closing or None,
        "stop_requested": seen.stop,
        "started_at": ledger.started_at or None,
        "ended_at": ledger.ended_at,
        "stop_at": story.settings.stop_at,
        "next_firing": seen.next_firing,
        "wait": wait and {"cause": wait.cause, "why": wait.why, "until": waits_until(seen)},
        "running": [
            {
                "iteration": launch.iteration,
                "role": launch.role,
                "row": launch.row or None,
                "lane": launch.lane or None,
                "started_at": launch.started_at,
                "activity": seen.activities[launch.iteration] or None,
            }
            for launch in (ledger.running.values() if story.is_alive else ())
        ],
        "spend_usd": round(ledger.spent_usd, 6),
        "spend_is_estimated": story.is_estimated,
        "utilization": {
            name: {"used": used, "resets_at": resets_at or None}
            for name, (used, resets_at) in seen.windows.items()
        },
        "counts": {standing: story.count(standing) for standing in MEANINGS},
        "rows": [
            {"id": row.id, "item": row.item, "standing": standing, "why": why or None}
            for row, standing, why, _ in story.entries
        ],
        "queue_problem": story.queue_problem or None,
        "report": seen.report or None,
    }
