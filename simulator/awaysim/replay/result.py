"""Replays one night, and estimates the rest of it if a decision differs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from awayrun.config.setting_table import SETTINGS, Context
from awayrun.config.settings import LOG_NAME
from awayrun.errors import OperatorError
from awayrun.night.events import JournalLine, describe
from awayrun.night.state import NightState
from awayrun.report.wording import dollars
from awayrun.system.files import SystemFiles
from awayrun.text.characters import some_of
from awayrun.text.times import format_moment
from awaysim.replay.away_run import read_away_run
from awaysim.replay.away_run_findings import Finding, findings
from awaysim.replay.decisions import differing_fields, loosely
from awaysim.replay.estimate import SHARED_SETTINGS, Estimator
from awaysim.replay.fold import Difference, compare
from awaysim.replay.recording import JOURNAL_NAME, Recording, read_journal, settings_in

CHANGEABLE = ("STOP_AT", *map(str.upper, SHARED_SETTINGS))
# These settings act on something that no record holds, so agreement says little about them.
UNRECORDED = {
    "idle_min": "IDLE_MIN: when each line of output came is not recorded. A launch is taken to"
    " have spoken all along, unless it was ended for silence.",
    "max_turns": "MAX_TURNS: claude enforces it, so only the estimate can show its effect.",
}


class ReplayResult(NamedTuple):
    recording: Recording
    today: NightState
    agreed: int  # This many decisions precede the first difference. away-run's are not counted.
    findings: Sequence[Finding]
    estimates: Sequence[str]  # These are the assumptions that `today` rests on.
    is_estimated: bool


def is_night(folder: Path) -> bool:
    return (folder / JOURNAL_NAME).is_file() or (folder / LOG_NAME).is_file()


def read_night(folder: Path) -> Recording:
    if not is_night(folder):
        raise OperatorError(
            f"holds no {JOURNAL_NAME} or {LOG_NAME}; name a night's scratch folder, such as"
            " ../REPO-worktrees/away-DATE-run",
            str(folder),
        )
    read = read_journal if (folder / JOURNAL_NAME).is_file() else read_away_run
    return read(SystemFiles(), folder.as_posix())


def read_changes(assignments: Sequence[str], recording: Recording) -> dict[str, Any]:
    """Return the fields of Settings that these `KEY=VALUE` assignments change."""
    parsers = {setting.key: setting.parse for setting in SETTINGS if setting.key in CHANGEABLE}
    context, changes = Context({}, recording.state.started_at, recording.zone), {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or key.upper() not in parsers:
            raise OperatorError(f"--set takes KEY=VALUE, with one of {', '.join(parsers)}")
        try:
            changes[key.lower()] = parsers[key.upper()](text, context)
        except ValueError as error:
            raise OperatorError(f"--set {key} {error}") from None
    return changes


def judge(recording: Recording, changes: Mapping[str, Any]) -> ReplayResult:
    notes = [UNRECORDED[name] for name in changes if name in UNRECORDED]
    agreed, found = 0, []
    if not recording.by_away_run:
        agreed, difference = compare(recording, changes)
        found = [_finding(difference, recording)] if difference else _over_turns(recording, changes)
        if not found:
            return ReplayResult(recording, recording.state, agreed, (), notes, is_estimated=False)
    estimator = Estimator(recording)
    estimate = estimator.estimate(changes)
    if recording.by_away_run:
        found = findings(recording, estimator, estimate)
    estimates = [*_assumptions(recording, estimator, estimate.state, changes), *notes]
    return ReplayResult(recording, estimate.state, agreed, found, estimates, is_estimated=True)


def _finding(difference: Difference, recording: Recording) -> Finding:
    recorded, today = difference
    fields = differing_fields(recorded, today) if today else []
    fields = [] if fields == ["event"] else fields

    def told(event: JournalLine) -> str:
        is_unrun = event["event"] == "checked" and "passed" not in event
        line = (
            f"runs {event['row']}'s check" if is_unrun else describe(loosely(event), recording.zone)
        )
        line = line or f"{event['event']} {event.get('row', '')}"
        values = ", ".join(f"{name}={event.get(name)}" for name in fields)
        return f"{format_moment(event['t'], recording.zone)[11:]} {line}" + (
            f" [{values}]" if values else ""
        )

    ours = told(today) if today else "does nothing at this point"
    key = f"{recorded['event']} at {format_moment(recorded['t'], recording.zone)}"
    return Finding(key, f"recorded  {told(recorded)}\ntoday     {ours}")


def _over_turns(recording: Recording, changes: Mapping[str, Any]) -> list[Finding]:
    """Find a launch that another MAX_TURNS would have ended otherwise, by its count of turns."""
    before = settings_in(recording.events[0]).max_turns
    most = changes.get("max_turns", before)
    for run in recording.state.launches.values():
        if (most < before and run.turns > most) or (most > before and run.kind == "max_turns"):
            text = f"iteration {run.iteration} took {run.turns} turns; it would have had {most}"
            return [Finding(f"iteration {run.iteration}: turns", text)]
    return []


def _assumptions(
    recording: Recording, estimator: Estimator, today: NightState, changes: Mapping[str, Any]
) -> list[str]:
    lines = [
        "Each launch takes the time, cost and outcome that it had. A limit strikes at the same"
        " point of the same row, and resets when it did."
    ]
    if recording.by_away_run:
        lines.append(
            "away-run's log names no row: for a run that gave no answer, the row follows from its"
            " rules of claiming. Checks are taken to pass, in a second each."
        )
        if cut := [run for run in recording.state.launches.values() if run.kind == "limit"]:
            lines.append(
                f"Launches that a limit cut off cost {dollars(sum(r.cost_usd for r in cut))}. No"
                " saving is counted: a self-claiming orchestrator starts afresh here too."
            )
    reached = {estimator.steps.row_of(run) for run in recording.state.launches.values()}
    if guessed := [name for name in today.rows if name not in reached]:
        lines.append(f"Never reached, so taken to succeed in 10 min for $1: {some_of(guessed)}.")
    if len(_work(today)) > len(_work(recording.state)):
        lines.append("Work beyond what was recorded is taken to succeed in 10 min for $1.")
    if cut_short := [run.tag for run in estimator.steps.unfinished]:
        lines.append(f"Cut short, so taken to have been half done: {some_of(cut_short)}.")
    if astray := estimator.rows_that_end_otherwise(
        estimator.estimate({}).state if changes else today
    ):
        lines.append(f"With the night's own settings, it ends otherwise for {some_of(astray)}.")
    return lines


def _work(state: NightState) -> list[int]:
    return [n for n, run in state.launches.items() if run.role in ("work", "orchestrate")]
