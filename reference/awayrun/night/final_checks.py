"""Runs each proved row's check again on the final tip, since a later row can undo an earlier one.

The close-out does this. If the night was stopped first, or the branch has moved since, `away merge`
does. A row whose check no longer holds loses its standing, and the report says what broke it.
"""

from collections.abc import Sequence
from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night import events
from awayrun.night.checks import MAX_DIFF_BYTES, Checker
from awayrun.night.events import Checked
from awayrun.night.evidence import restored, split
from awayrun.night.proofs import FLAKY, TRIES, RunCheck, may_fail_the_proof
from awayrun.night.runtime import Runtime, Task
from awayrun.night.state import NightState, RowState, unconfirmed
from awayrun.ports import Workspace
from awayrun.queue.row import ANSWERED, Row, is_dropped
from awayrun.text.characters import some_of


def rows_to_recheck(
    state: NightState, workspace: Workspace, queue: Sequence[Row]
) -> list[RowState]:
    """Return the rows that landed verified or reviewed, unless checked on today's tip."""
    dropped = {row.id for row in queue if is_dropped(row) or row.evidence.startswith(ANSWERED)}
    rows = [row for row in state.rows.values() if row.is_proved and row.id not in dropped]
    return unconfirmed(rows, workspace.commits_since)


class FinalChecks:
    def __init__(self, runtime: Runtime, checker: Checker, lane: int) -> None:
        self._runtime, self._workspace = runtime, runtime.workspace
        self._checker, self._lane = checker, lane
        self._tip = runtime.workspace.tip()
        # Rows often share a check, and it is run once for them all.
        self._results: dict[tuple[str, str, str], Checked | None] = {}

    def judge(self, row: RowState) -> Task[None]:
        """Journal that the row is confirmed or demoted, unless the night cuts that short."""
        assert row.result
        check = yield from self._run(row, "final check", self._tip)
        if not check:
            return
        later = [] if check.passed else self._workspace.commits_since(row.result.commit)
        is_flaky = row.queued.check in self._runtime.state.flaky
        if check.missing or check.purpose == "set-up":
            why = f"its check could not run at the end: {check.missing or 'the set-up failed'}"
            self._demote(row, "unverified", why)
        elif later and not is_flaky:
            if culprit := (yield from self._first_failing(row, later)):
                said = f": {check.headline}" if check.headline else ""
                self._demote(row, "broken", f"{culprit} broke its check{said}", [culprit])
        elif not check.passed or (is_flaky and row.settled_as == "verified"):
            self._demote(row, "unverified", FLAKY)
        else:
            yield from self._judge_by_own_tests(row, row.result.commit)

    def _judge_by_own_tests(self, row: RowState, commit: str) -> Task[None]:
        """A later row may have undone this one and bent its test too, so try the test as it was."""
        workspace, tip = self._workspace, self._tip
        runs = {each.purpose: each for each in row.checks}
        before, yardstick = runs.get("before"), runs.get("yardstick")
        # Only a check that failed without the row's change can show that the change was undone.
        sources = [commit] if before and not before.passed else []
        if sources and yardstick and yardstick.passed:
            sources.append(yardstick.commit)  # It has the tests that the row itself rewrote.
        for source in sources:
            changes = []
            with suppress(WorkspaceError):  # Git may have pruned a commit that never landed.
                changes = workspace.changes(source, tip)
            parts = split(workspace, row.queued.check, source, tip, changes)
            if before and parts.altered and (tree := restored(workspace, source, tip, parts)):
                if not (check := (yield from self._run(row, "final check", tree))):
                    return
                patch = "" if check.passed else workspace.diff(commit, MAX_DIFF_BYTES)
                if not check.passed and may_fail_the_proof(check, before, patch, parts.restore):
                    self._demote_for_changed_tests(row, commit, parts.altered)
                    return
        self._runtime.journal.append(events.Confirmed(row.id, tip))

    def _demote_for_changed_tests(self, row: RowState, commit: str, paths: list[str]) -> None:
        """If a reviewer approved the change, the row is no longer proved, but may well be right."""
        later = {each for each, _ in self._workspace.commits_since(commit)}
        others = [
            each
            for each in self._runtime.state.rows.values()
            if each.result and each.result.commit in later and {*each.result.files} & {*paths}
        ]
        who = [each.id for each in others]
        standing: events.Standing = "broken"
        if any(each.review == "approved" for each in others):
            standing = "unverified"
        assert row.result
        own = "its own commit" if {*row.result.files} & {*paths} else "a later commit"
        why = f"its check passes only because {some_of(who) or own} changed {some_of(paths)}"
        self._demote(row, standing, why, who)

    def _first_failing(self, row: RowState, commits: list[tuple[str, str]]) -> Task[str]:
        """Bisect the later commits, and return the row or commit at which the check first fails."""
        low, high = 0, len(commits) - 1
        while low < high:
            middle = (low + high) // 2
            if not (check := (yield from self._run(row, "search", commits[middle][0]))):
                return ""
            low, high = (middle + 1, high) if check.passed else (low, middle)
        commit, subject = commits[low]
        for other in self._runtime.state.rows.values():
            if other.result and commit in other.result.landed:
                return other.id
        return f"commit {commit[:7]} ({subject})"

    def _run(self, row: RowState, purpose: events.Purpose, commit: str) -> Task[Checked | None]:
        key = row.queued.check, row.queued.expect, commit
        if key not in self._results:
            run = RunCheck(purpose, row.queued.check, row.queued.expect)
            tries = TRIES if purpose == "final check" else 1
            self._results[key] = yield from self._checker.run_until_passed(
                self._lane, run, commit, row.id, tries
            )
        return self._results[key]

    def _demote(
        self, row: RowState, standing: events.Standing, why: str, by: Sequence[str] = ()
    ) -> None:
        self._runtime.journal.append(events.Demoted(row.id, standing, why, self._tip, by))
