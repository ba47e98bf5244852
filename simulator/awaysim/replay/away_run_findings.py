"""Where this watchdog would have acted otherwise than away-run did, and what that gains.

Each claim is read from a simulated night in which today's code met the recorded launches.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from awayrun.night.state import Launch, NightState
from awayrun.report.wording import counted, dollars
from awayrun.text.characters import some_of
from awayrun.text.times import duration, format_moment
from awaysim.replay.decisions import TOLERANCE_SECONDS, TOLERANCE_USD
from awaysim.replay.estimate import Estimate, Estimator
from awaysim.replay.recording import Recording, inputs
from awaysim.replay.steps import Steps

# away-run logs these kinds of outcome under other names.
ITS_NAMES = {"killed": ("unreadable", "error"), "error": ("unreadable", "error")}
TROUBLES = {"ok": "ended", "limit": "met a limit", "budget": "ran out of budget"}


class Finding(NamedTuple):
    key: str  # This names the finding in `expected.txt`.
    text: str


def findings(recording: Recording, estimator: Estimator, estimate: Estimate) -> list[Finding]:
    return list(_Comparer(recording, estimator.steps, estimate).findings())


class _Comparer:
    def __init__(self, recording: Recording, steps: Steps, estimate: Estimate) -> None:
        self._recording, self._steps, self._today = recording, steps, estimate.state
        self._theirs = list(recording.state.launches.values())
        self._logged = {
            event["iteration"]: event["logged_kind"]
            for event in recording.events
            if event["event"] == "ended"
        }
        ours: dict[tuple[str, str], list[Launch]] = defaultdict(list)
        for each in estimate.record.launches:
            launch = self._today.launches[int(each.launch.tag.partition("-")[2])]
            ours[launch.role, each.row].append(launch)
        self._twins = {
            launch.iteration: waiting.pop(0)
            for launch in self._theirs
            if (waiting := ours[launch.role, steps.row_of(launch)])
        }
        self._extra = [run for runs in ours.values() for run in runs if run.role != "probe"]

    def findings(self) -> Iterator[Finding]:
        for launch, following in pairwise([*self._theirs, None]):
            assert launch
            texts = [*self._about(launch), *self._about_wait(launch, following)]
            row = self._steps.row_of(launch) or "close-out"
            for topic, text in texts:
                name = f"iteration {launch.iteration}"
                lead = f"{self._clock(launch.ended_at)} {name} ({row})"
                yield Finding(f"{name}: {topic}", f"{lead} {text}")
        if self._extra:
            yield Finding(
                f"{len(self._extra)} more launches",
                f"This watchdog makes {counted(len(self._extra), 'launch', 'launches')} that"
                f" away-run did not, from {self._clock(min(r.started_at for r in self._extra))} on."
                " What they would have done is a guess.",
            )
        if checked := _checked_rows(self._today):
            yield Finding(
                f"checks: {' '.join(checked)}",
                f"away-run took {counted(len(checked), 'row')} as done on the estimator's word"
                f" ({some_of(checked)}). This watchdog runs their checks, and reverts a row that"
                " fails. The record does not say whether any would have.",
            )

    def _about(self, launch: Launch) -> Iterator[tuple[str, str]]:
        logged, twin = self._logged[launch.iteration], self._twins.get(launch.iteration)
        if logged not in ITS_NAMES.get(launch.kind, (launch.kind,)):
            yield "read otherwise", f"was read as {logged or 'nothing'}; it is {launch.kind}."
        if not twin:
            usd = dollars(launch.cost_usd)
            yield "not launched", f"is a launch that this watchdog would not have made ({usd})."
            return
        if (saved := launch.cost_usd - twin.cost_usd) > TOLERANCE_USD and twin.capped:
            text = (
                f"passed a cap. This watchdog stops it {dollars(saved)} sooner, its row unfinished."
            )
            yield "capped", text
        claims = inputs(self._recording.events, "queue")
        has_claimed = any(row["claimed_by"] == launch.tag for _, n in claims for row in n["rows"])
        if has_claimed and twin.kind != "budget" and twin.pause_reason:
            what = TROUBLES.get(launch.kind, f"ended as {launch.kind}")
            yield "attempt refunded", f"{what}, which cost its row an attempt. Here it costs none."

    def _about_wait(self, launch: Launch, following: Launch | None) -> Iterator[tuple[str, str]]:
        twin = self._twins.get(launch.iteration)
        later = self._twins.get(following.iteration) if following else None
        if not (twin and following and later and launch.ended_at and twin.ended_at):
            return
        if any(twin.started_at < run.started_at < later.started_at for run in self._between()):
            return
        theirs, ours = following.started_at - launch.ended_at, later.started_at - twin.ended_at
        if ours < 0 or abs(theirs - ours) <= TOLERANCE_SECONDS:
            return
        gain = f"{duration(abs(theirs - ours))} {'gained' if ours < theirs else 'lost'}"
        if ours > theirs and later.started_at <= following.started_at:
            gain = f"it got there sooner, so {duration(ours - theirs)} of its lead is lost"
        yield (
            "shorter wait" if ours < theirs else "longer wait",
            f"was followed by a wait of {duration(theirs)}, until"
            f" {self._clock(following.started_at)}. This watchdog waits {duration(ours)}, until"
            f" {self._clock(later.started_at)}: {gain}.",
        )

    def _between(self) -> list[Launch]:
        return [run for run in self._today.launches.values() if run.role != "probe"]

    def _clock(self, at: float | None) -> str:
        return format_moment(at or 0, self._recording.zone)[11:]


def _checked_rows(state: NightState) -> list[str]:
    return sorted(name for name, record in state.rows.items() if record.checks)
