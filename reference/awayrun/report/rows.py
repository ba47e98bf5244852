"""Sums up where each row stands, and suggests the commands that the operator may paste.

The journal says what the night did, and the queue says what the operator has done since.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from awayrun.config.settings import Places, engine_of
from awayrun.engines.answers import NewRow
from awayrun.night.events import Checked, RowResult
from awayrun.night.state import Launch, NightState, RowState, is_ours
from awayrun.nights import WORKTREES_SUFFIX, ArmedNight
from awayrun.outcomes import Missing
from awayrun.queue.row import (
    ANSWERED,
    UNFINISHED,
    Lookup,
    Row,
    goal_of,
    is_dropped,
    kept_work,
    waits_for,
    with_kept_work,
)
from awayrun.report.accounts import Usage, usage_of
from awayrun.report.checks import deciding_run, with_headline
from awayrun.report.wording import plain
from awayrun.text.shell import quote

ReadDiff = Callable[[str, int], str]  # It works like `Workspace.diff`, but may return more.
Standing = Literal[
    "verified",
    "reviewed",
    "unverified",
    "accepted",
    "broken",
    "no-op",
    "checkpoint",
    "in progress",
    "blocked",
    "unfinished",
    "answered",
    "untouched",
    "dropped",
    "withdrawn",
    "done otherwise",
]
# The standings are shown in this order.
MEANINGS: dict[Standing, str] = {
    "verified": "The check failed before the change, and passes on exactly what landed.",
    "reviewed": "The check passes but cannot prove the change, and a second agent approved it.",
    "unverified": "Nothing proves these, so read them before you merge.",
    "accepted": "These landed on your word, with no check.",
    "broken": "These passed when they landed, and a later change broke them.",
    "no-op": "Done without changing anything.",
    "checkpoint": "A step of a project. Its work went on to the next row, not to the branch.",
    "in progress": "Claimed, and not settled yet.",
    "blocked": "Parked until you answer, or supply what was missing.",
    "unfinished": "Started, and not done.",
    "answered": "You have put these back in the queue.",
    "untouched": "No agent worked on these.",
    "dropped": "You have taken these out of the night.",
    "withdrawn": "Changed or removed in the queue while the night had them.",
    "done otherwise": "Marked done before the night or by hand. The watchdog did not check them.",
}
# Release 0.1.0 asked less of a verified row.
VERIFIED_WITHOUT_PROOF = (
    "The check passed on exactly what landed. Release 0.1.0 asked for no proof beyond that."
)
LANDED: tuple[Standing, ...] = ("verified", "reviewed", "unverified", "accepted", "broken")
FINISHED: tuple[Standing, ...] = (*LANDED, "no-op", "checkpoint")
CHANGED: tuple[Standing, ...] = (*FINISHED, "dropped", "done otherwise")
LEFT = tuple(standing for standing in MEANINGS if standing not in CHANGED)
STAGE_WORDS = {
    "ready": "waiting for its launch",
    "working": "its agent is working",
    "to_review": "waiting for its review",
    "reviewing": "under review",
    "landing": "landing",
}
SHORT_COMMIT_CHARS = 10
CARRY_OVER = "away arm --carry-over --stop-at 8h"


class RowSummary(NamedTuple):
    row: Row  # A finished row is as it was claimed, and any other is as the queue has it.
    standing: Standing
    why: str = ""
    record: RowState | None = None

    @property
    def goal(self) -> str:
        return goal_of(self.row.item)

    @property
    def result(self) -> RowResult | None:
        record = self.record
        return record.result if record and not record.is_held else None

    @property
    def missing(self) -> Missing | None:
        """Return what the environment lacked, if that is why the row is parked."""
        result = self.result
        return result.missing if result else None

    @property
    def launches(self) -> Sequence[Launch]:
        return self.record.launches if self.record else ()

    @property
    def last_work(self) -> Launch | None:
        return self.record.last_work if self.record and self.record.launches else None

    @property
    def commits(self) -> Sequence[str]:
        """Return the commits that landed."""
        return self.result.landed if self.result else ()

    @property
    def has_landed(self) -> bool:
        """Return whether the night put its work on the branch, and it has not been dropped."""
        return self.standing in FINISHED and bool(self.commits)

    @property
    def predates_proofs(self) -> bool:
        """Return whether release 0.1.0 verified it, which then needed only a passing check."""
        result = self.result
        is_checked = self.has_landed and self.row.check and self.standing != "accepted"
        return bool(result and is_checked and not result.proof)

    @property
    def demotion(self) -> str:
        """Return why it lost its standing after it had landed, or ""."""
        return self.record.demotion if self.record and self.standing in FINISHED else ""

    @property
    def culprits(self) -> list[str]:
        """Return the ids of the rows, or the words for a commit, that its demotion blames."""
        return list(self.record.broken_by) if self.record and self.demotion else []

    @property
    def kept(self) -> str:
        """Return the ref of work that did not land, or ""."""
        if self.commits:
            return ""
        return self.record.kept if self.record else kept_work(self.row)

    @property
    def cost_usd(self) -> float:
        return self.record.cost_usd if self.record else 0.0

    @property
    def usage(self) -> Usage:
        return usage_of(self.launches)

    @property
    def models(self) -> list[str]:
        """Return the models that worked it, in order."""
        runs = (run for run in self.launches if run.role != "review")
        return _in_turn(run.model or f"{engine_of(run.account)}'s default" for run in runs)

    @property
    def worked_by(self) -> list[str]:
        return _in_turn(engine_of(run.account) for run in self.launches if run.role != "review")

    @property
    def reviewed_by(self) -> str:
        """Return the engine that gave its latest review, or ""."""
        reviews = [run for run in self.launches if run.role == "review" and run.kind == "ok"]
        return engine_of(reviews[-1].account) if reviews else ""

    @property
    def last_check(self) -> Checked | None:
        """Return the run that its latest work failed, or else the row's own check."""
        if self.record and self.demotion:
            finals = (run for run in reversed(self.record.checks) if run.purpose == "final check")
            return next((run for run in finals if not run.passed), None)
        work = self.last_work
        return deciding_run(work, self.row.id, bool(self.commits)) if work else None

    @property
    def denials(self) -> list[str]:
        return list(dict.fromkeys(call for launch in self.launches for call in launch.denials))

    @property
    def warnings(self) -> list[str]:
        """Return the reasons to look at a finished row before trusting it."""
        record, result = self.record, self.result
        if not record or not result or self.standing not in FINISHED:
            return []
        found = [f"It {flag}." for flag in result.flags]
        if (earlier := record.check_at_arming) and earlier.passed and self.predates_proofs:
            found.append(
                "Its check was already passing at arming, so it does not prove the change."
            )
        if record.review == "no verdict":
            found.append("Its review gave no verdict.")
        return found


def _in_turn(names: Iterable[str]) -> list[str]:
    return [name for name, _ in groupby(names)]


def summarize_rows(state: NightState, rows: Sequence[Row], max_attempts: int) -> list[RowSummary]:
    """Sum up the queue's rows in order, and then those that only the journal has."""
    by_id = {row.id: row for row in rows}
    summaries = [
        _worked(state, row, record)
        if (record := state.rows.get(row.id))
        else _unworked(state, row, by_id.get, max_attempts)
        for row in rows
    ]
    gone = (record for name, record in state.rows.items() if name not in by_id)
    return summaries + [_worked(state, None, record) for record in gone]


def _worked(state: NightState, row: Row | None, record: RowState) -> RowSummary:
    result = record.result
    if record.is_held:
        return RowSummary(
            record.queued, "in progress", STAGE_WORDS.get(record.stage, "checking"), record
        )
    if row and (summary := _by_the_operator(row, record)):
        return summary
    if not result:
        return _unchecked(state, record.queued, record)
    if result.status == "done":
        return _finished(row, record, result)
    # A queue that is missing or behind the journal has nothing to add.
    if row is None or is_ours(row, record):
        row = record.queued._replace(status=result.status, evidence=result.evidence)
    if row.status == "done":
        return RowSummary(row, "done otherwise", f"the night left it: {result.evidence}", record)
    if row.status == "blocked":
        return _parked(row, record)
    if result.standing == "withdrawn":
        return RowSummary(row, "withdrawn", "", record)
    return RowSummary(row, "unfinished", _reason(result.evidence, record), record)


def _finished(row: Row | None, record: RowState, result: RowResult) -> RowSummary:
    standing = next(each for each in FINISHED if each == result.standing)
    why = result.evidence if record.queued.kind.finds_work else ""
    if row and row.status != "done" and not is_ours(row, record):
        why = f"the queue now has it as {row.status}"
    return RowSummary(
        record.queued, standing, "; ".join(filter(None, (record.demotion, why))), record
    )


def _unworked(state: NightState, row: Row, lookup: Lookup, max_attempts: int) -> RowSummary:
    orchestrator = state.unsettled
    if row.status == "done":
        if orchestrator and row.id not in orchestrator.done_rows:
            return _unchecked(state, row, None)
        return RowSummary(row, "done otherwise", row.evidence)
    if summary := _by_the_operator(row, None):
        return summary
    if row.status == "blocked":
        return _parked(row, None)
    if row.status == "claimed":
        is_running = any(launch.tag == row.claimed_by for launch in state.running.values())
        standing: Standing = "in progress" if is_running else "unfinished"
        return RowSummary(row, standing, f"claimed by {row.claimed_by or 'someone'}")
    if row.attempts >= max_attempts:
        return RowSummary(row, "blocked", f"its attempts are used up ({row.attempts})")
    if row.after and (earlier := waits_for(row, lookup)):
        return RowSummary(
            row, "untouched", f"waits for {earlier.id}, which is {_state_of(earlier)}"
        )
    return RowSummary(row, "untouched")


def _state_of(row: Row) -> str:
    if is_dropped(row):
        return "dropped"
    return "blocked" if row.status == "blocked" else "not done"


def _by_the_operator(row: Row, record: RowState | None) -> RowSummary | None:
    if is_dropped(row):
        return RowSummary(row, "dropped", row.evidence, record)
    if row.status == "pending" and row.evidence.startswith(ANSWERED):
        return RowSummary(row, "answered", _reason(row.evidence, record), record)
    return None


def _unchecked(state: NightState, row: Row, record: RowState | None) -> RowSummary:
    standing: Standing = "unfinished" if state.closing else "in progress"
    return RowSummary(row, standing, "reported done, but not checked", record)


def _parked(row: Row, record: RowState | None) -> RowSummary:
    is_cut_short = row.evidence.startswith(UNFINISHED)
    why = _reason(row.evidence, record) or "no reason is given"
    result = record.result if record else None
    if result and result.question and result.evidence == row.evidence:
        why = f"question: {result.question}"  # The evidence has only its start.
    return RowSummary(row, "unfinished" if is_cut_short else "blocked", why, record)


def _reason(evidence: str, record: RowState | None) -> str:
    """Return the evidence without its note of kept work, which is shown separately."""
    if not record:
        return evidence
    check = deciding_run(record.last_work, record.id, False) if record.launches else None
    return with_headline(evidence.removesuffix(with_kept_work("", record.kept)), check)


class Suggestion(NamedTuple):
    label: str
    line: str


def quoted(word: str) -> str:
    return quote(word if word.isprintable() else plain(word))


def is_findable(night: ArmedNight) -> bool:
    """Return whether `--date` can find the night, which it cannot if it was set up by hand."""
    return night.settings.scratch.endswith(f"{WORKTREES_SUFFIX}/away-{night.name}-run")


class Suggestions:
    """Builds commands that name their night, so that they stay right after the next is armed."""

    def __init__(self, night: ArmedNight, is_over: bool, is_cleaned: bool = False) -> None:
        settings, self._is_cleaned = night.settings, is_cleaned
        self._worktree, self._places, self._is_over = settings.worktree, Places(settings), is_over
        self._date = f" --date {quoted(night.name)}" if is_findable(night) else ""
        self.merge = Suggestion("Merge", f"away merge{self._date}")
        self.clean = Suggestion("Tidy up", f"away clean{self._date}")
        self.watchdog = Suggestion("Start it now", night.watchdog_command)
        self.read_queue = Suggestion("See why", f"away queue {quoted(self._places.queue)}")

    def answer(self, row_id: str) -> Suggestion:
        return Suggestion("Answer", self._on_row("answer", row_id, ' "…"'))

    def go_on(self, summary: RowSummary) -> Suggestion:
        """Return what a parked row needs: an answer, or another night with what it lacked."""
        if not summary.missing:
            return self.answer(summary.row.id)
        label = "Arm again" if summary.missing.option else "Then arm again"
        return Suggestion(label, f"{CARRY_OVER} {plain(summary.missing.option)}".strip())

    def drop(self, row_id: str) -> Suggestion:
        return Suggestion("Undo", self._on_row("drop", row_id))

    def add(self, row: NewRow) -> Suggestion:
        check = f" --check={quoted(row.check)}" if row.check else ""
        return Suggestion("Queue it", f"away add{check} -- {quoted(row.item)}")

    def show(self, summary: RowSummary) -> Suggestion:
        commits = " ".join(commit[:SHORT_COMMIT_CHARS] for commit in summary.commits)
        return Suggestion("See it", f"git show {commits}")

    def against(self, culprit: RowSummary) -> list[Suggestion]:
        """Return how to look at a row that broke another, and how to take it back."""
        name = plain(culprit.row.id)
        return [
            self.show(culprit)._replace(label=f"See {name}"),
            self.drop(culprit.row.id)._replace(label=f"Undo {name}"),
        ]

    def for_row(self, summary: RowSummary) -> list[Suggestion]:
        row, found = summary.row, list[Suggestion]()
        if self._is_cleaned:
            return found
        if summary.standing == "blocked" or (summary.standing, row.status) == (
            "unfinished",
            "blocked",
        ):
            found.append(self.go_on(summary))
        if summary.commits:
            found.append(self.show(summary))
            if summary.standing in FINISHED:
                found.append(self.drop(row.id))
        elif kept := summary.kept:
            found.append(Suggestion("See the kept work", f"git show {quoted(kept)}"))
            found.append(Suggestion("Fetch it", f"git cherry-pick --no-commit {quoted(kept)}"))
            if summary.standing == "blocked":
                found.append(Suggestion("Check it again", self._on_row("recheck", row.id)))
        return found

    def resume(self, summary: RowSummary) -> list[Suggestion]:
        """Return how to resume the row's session, unless another agent may still use its lane."""
        from awayrun.engines.registry import BY_ACCOUNT  # `away status` never needs it.

        for launch in reversed(summary.launches if self._is_over and not self._is_cleaned else ()):
            if launch.role != "review" and launch.has_session:
                folder = self._places.lane(launch.lane) if launch.lane else self._worktree
                words = BY_ACCOUNT[launch.account].resume_line(launch.session)
                line = f"cd {quoted(folder)} && {' '.join(map(quoted, words))}"
                return [
                    Suggestion(
                        "Resume its session" + f" in {launch.account}" * bool(launch.account), line
                    )
                ]
        return []

    def _on_row(self, verb: str, row_id: str, rest: str = "") -> str:
        if row_id.startswith("-"):
            return f"away {verb}{self._date} -- {quoted(row_id)}{rest}"
        return f"away {verb} {quoted(row_id)}{rest}{self._date}"
