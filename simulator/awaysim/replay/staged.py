"""Rebuilds, from a journal's inputs, the evidence on each row whose work has been staged."""

from typing import Any

from awayrun.night import verdict
from awayrun.night.events import Checked
from awayrun.night.proofs import RunCheck, Trees
from awayrun.night.state import NightState, RowState
from awayrun.night.verdict import Evidence
from awayrun.ports import Candidate, Change

# Release 0.1.0 staged one row at a time, and did not record which.
UNNAMED = ""


class _Staged:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self.trees = Trees(candidate.base, before=candidate.base)
        self.checks: list[Checked] = []
        self.findings: dict[str, Any] = {}


class StagedRows:
    INPUTS = ("candidate", "trees", "evidence")

    def __init__(self, state: NightState) -> None:
        self._state = state
        self._rows: dict[str, _Staged] = {}

    def take_input(self, what: str, value: Any) -> None:
        if what == "candidate":
            commit, base, changes, conflicts = value
            changes = tuple(map(Change._make, changes))
            self._rows[UNNAMED] = _Staged(Candidate(commit, base, changes, tuple(conflicts)))
            # A candidate that is staged again after its review keeps the results of its checks.
            reviewed = (row for row in self._state.held.values() if row.candidate)
            earlier = (check for row in reviewed for check in row.checks)
            self._rows[UNNAMED].checks = [check for check in earlier if check.commit == commit]
        elif what == "trees":
            self._rows[UNNAMED].trees = Trees(*value)
        else:
            row, positions, findings = value
            staged = self._rows[row] = self._rows.pop(UNNAMED)
            staged.checks = [self._state.rows[row].checks[each] for each in positions]
            staged.findings = findings

    def take_check(self, check: Checked) -> None:
        if staged := self._rows.get(check.row) or self._rows.get(UNNAMED):
            staged.checks.append(check)

    def next_step(self, row: RowState, known: Evidence) -> verdict.Step | None:
        """Return today's step for the row, or None if it has no candidate."""
        name = row.id if row.id in self._rows else UNNAMED
        if not (staged := self._rows.get(name)):
            return None
        known = known._replace(candidate=staged.candidate, trees=staged.trees, **staged.findings)
        while True:
            step = verdict.next_step(row, known._replace(checks=tuple(staged.checks)))
            if not isinstance(step, RunCheck):
                del self._rows[name]
                return step
            if not (assumed := _assumed(step, staged.checks, is_from_release=name == UNNAMED)):
                return step
            staged.checks.append(assumed)


def _assumed(step: RunCheck, checks: list[Checked], is_from_release: bool) -> Checked | None:
    """Return the result of a run that the journal cannot hold, or None if it should hold one.

    A proof has no event if its tree could not be set up, and then it has failed. Release 0.1.0 ran
    no proofs and repeated no check, so those runs are taken to confirm what it did run.
    """
    if step.commit:
        passed = is_from_release and step.purpose == "suite before"
        return Checked("", step.purpose, step.command, step.commit, passed, "", "", "", 0, 0)
    earlier = [check for check in checks if check.purpose == step.purpose]
    return earlier[-1] if earlier and is_from_release else None
