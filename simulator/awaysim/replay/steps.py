"""Recorded launches as a scenario's steps. No text of the night goes into them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import Literal, cast

from awayrun.account.spending import WINDOW_SECONDS
from awayrun.night.state import Launch
from awayrun.outcomes import LINGER_SECONDS, OUTCOMES
from awaysim.replay.recording import Recording, inputs, settings_in
from awaysim.scenario.steps import Answer, Step, Window

# A run that was cut short and never taken up again is taken to have been half done.
UNFINISHED_FACTOR = 2
MODEL_WINDOWS = ("opus", "sonnet", "fable")
_Status = Literal["no_change_needed", "unfinished"]
REFUSALS = [kind for kind, effect in OUTCOMES.items() if effect.attempt == "refunded"]


class Steps:
    def __init__(self, recording: Recording) -> None:
        self.unfinished: list[Launch] = []
        self._state = recording.state
        self._settings = settings_in(recording.events[0])
        self._resumes = not recording.self_claiming
        self._launches = [run for run in self._state.launches.values() if run.ended_at]
        self._jumps = list(inputs(recording.events, "clock"))
        self._rows = _rows_of_launches(recording)
        self._verdicts = _verdicts(recording)
        # These launches met a trouble that an earlier step began.
        self._met_again: set[int] = set()

    def row_of(self, launch: Launch) -> str:
        return self._rows.get(launch.iteration, "")

    def by_key(self) -> dict[tuple[str, str], list[Step]]:
        """Return the steps for each role and row."""
        groups: dict[tuple[str, str], list[tuple[Launch, Step]]] = defaultdict(list)
        for index, launch in enumerate(self._launches):
            if launch.role != "probe" and not launch.session_is_gone:
                step = self._step(launch)
                if launch.effect.row == "pause" and launch.iteration not in self._met_again:
                    step = self._with_trouble(step, launch, self._launches[index + 1 :])
                groups[launch.role, self.row_of(launch)].append((launch, step))
        return {key: list(self._joined(group)) for key, group in groups.items()}

    def _joined(self, group: Sequence[tuple[Launch, Step]]) -> Iterator[Step]:
        """Yield the steps, with a launch that was cut short and its resumption joined into one."""
        seconds = usd = 0.0
        for index, (launch, step) in enumerate(group, 1):
            seconds, usd = seconds + (step.takes or 0), usd + (step.costs or 0)
            goes_on = self._resumes and index < len(group)
            if goes_on and (self._was_cut(launch) or launch.kind == "budget"):
                continue
            if launch.iteration in self._met_again and not launch.cost_usd:
                continue
            if self._was_cut(launch):
                self.unfinished.append(launch)
                seconds, usd = seconds * UNFINISHED_FACTOR, usd * UNFINISHED_FACTOR
                step = Step()
            heard = ceil(seconds / (self._settings.idle_min * 30)) + 1
            turns = min(max(launch.turns, heard), self._settings.max_turns)
            is_mute = not usd and step.ends in REFUSALS and not launch.work
            yield replace(
                step,
                takes=round(seconds, 0 if seconds > 10 else 1),
                costs=round(usd, 3),
                turns=None if is_mute else turns,
            )
            seconds = usd = 0.0

    def _was_cut(self, launch: Launch) -> bool:
        return (
            (launch.kind == "killed" and launch.cause not in (None, "idle"))
            or (launch.kind == "budget" and launch.capped)
            or (launch.iteration in self._met_again and self._resumes)
            or self._verdicts.get(launch.iteration) == "conflict"
        )

    def _step(self, launch: Launch) -> Step:
        since, until = launch.started_at, launch.ended_at or 0
        seconds = launch.seconds - sum(by for at, by in self._jumps if since < at <= until)
        step = Step(ends=launch.kind, costs=launch.cost_usd, answer=self._answer(launch))
        if launch.cause == "idle":
            step.ends, seconds = "hang", seconds - self._settings.idle_min * 60
        elif launch.cause == "linger":
            step.lingers, seconds = 2 * LINGER_SECONDS, seconds - LINGER_SECONDS
        step.takes = max(seconds, 0)
        step.denied = ("a command",) if launch.denials else ()
        if launch.role == "work" and not launch.work and not self._is_stood_in_for(launch):
            step.work = "none"
        elif self._verdicts.get(launch.iteration) == "rejected":
            step.work = "partial"
        elif launch.effect.row == "check" and launch.kind != "ok":
            step.work = "done"
        return step

    def _is_stood_in_for(self, launch: Launch) -> bool:
        """Return whether this is a discover row, whose plain stand-in has to change a file."""
        is_discovery = self._state.rows[launch.row].queued.agent == "discover"
        return is_discovery and self._verdicts.get(launch.iteration) == "accepted"

    def _answer(self, launch: Launch) -> Answer:
        answer, verdict = launch.answer, self._verdicts.get(launch.iteration)
        if answer.verdict == "send_back":
            return Answer(verdict="send_back")
        if launch.role == "orchestrate":
            status = {"parked": "question", None: "unfinished"}.get(verdict, "")
        else:
            status = answer.status if verdict != "accepted" or not launch.work else ""
        if launch.kind != "ok" or not self.row_of(launch):
            return Answer()
        if status in ("question", "blocked"):
            return Answer(question="A question.")
        if status in ("no_change_needed", "unfinished"):
            return Answer(status=cast(_Status, status))
        return Answer()

    def _with_trouble(self, step: Step, launch: Launch, later: Sequence[Launch]) -> Step:
        """Give the step a trouble that lasts until its reset, or for as long as launches met it."""
        began = launch.ended_at or 0
        until = max(launch.resets_at or 0, began)
        for other in later:
            is_spared = launch.scope in MODEL_WINDOWS and other.model != launch.model
            if is_spared or (other.ended_at or 0) < began:
                continue
            if other.kind == launch.kind and not (other.cost_usd and other.started_at >= until):
                if other.role != "probe" and other.started_at >= until and not launch.resets_at:
                    break
                self._met_again.add(other.iteration)
                until = max(until, other.resets_at or (other.ended_at or 0) + 1)
            elif other.started_at >= began:
                until = min(until, other.started_at)
                break
        window: Window = "seven_day" if until - began > WINDOW_SECONDS else "five_hour"
        step.window = cast(Window, launch.scope) if launch.scope in MODEL_WINDOWS else window
        if launch.kind == "limit" and launch.resets_at:
            step.until = float(max(round(until - self._state.started_at // 1), 0))
            step.reset_off_by = max(round(launch.resets_at - until), 0) or None
        else:
            step.lasts = round(until - began)
            step.reset_as = "none" if launch.kind == "limit" else None
        return step


def _rows_of_launches(recording: Recording) -> dict[int, str]:
    """Return each launch's row. An orchestrator that claimed none gets the next one's row."""
    state = recording.state
    claims = {
        cells.get("claimed_by"): cells["id"]
        for _, edit in inputs(recording.events, "queue")
        for cells in edit["rows"]
    }
    for name, record in state.rows.items():
        claims |= {launch.tag: name for launch in record.launches}
    rows, upcoming = {}, ""
    for launch in reversed(state.launches.values()):
        if launch.role == "orchestrate":
            upcoming = rows[launch.iteration] = claims.get(launch.tag, upcoming)
        elif launch.row:
            rows[launch.iteration] = launch.row
    return rows


def _verdicts(recording: Recording) -> dict[int, str]:
    """Return what became of the work of each iteration that ended normally."""
    verdicts: dict[int, str] = {}
    latest: dict[str, int] = {}
    for event in recording.events:
        name, row = event["event"], event.get("row", "")
        if name in ("reported", "observed") or (name == "launched" and event["role"] == "work"):
            latest[row] = event["iteration"]
        if row not in latest:
            continue
        if name == "checked" and not event["passed"] and event["purpose"] in ("check", "suite"):
            verdicts[latest[row]] = "rejected"
        elif name == "sent_back" and "notes" not in event:
            verdicts[latest[row]] = "conflict"
        elif name in ("settled", "observed") and event["status"] == "done":
            verdicts[latest[row]] = "accepted"
        elif name == "observed" and event["status"] == "blocked":
            verdicts[latest[row]] = "parked"
        elif name == "settled" and "refund" not in event:
            verdicts.setdefault(latest[row], "rejected")
    return verdicts
