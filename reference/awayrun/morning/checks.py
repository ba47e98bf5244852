"""Runs the checks that a merge needs, confined in a lane as the night's own checks are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from awayrun.arming.running import print_line, reopened
from awayrun.errors import OperatorError
from awayrun.morning.night import NightOnDisk
from awayrun.morning.series import Copy, RejectedError
from awayrun.morning.work import Work
from awayrun.night.by_hand import prepare_any_lane
from awayrun.night.close import recheck_before_merge
from awayrun.night.context import Night
from awayrun.night.events import Checked
from awayrun.night.final_checks import rows_to_recheck
from awayrun.night.proofs import TRIES, RunCheck
from awayrun.night.runtime import Task
from awayrun.report.wording import plain

SKIP_ADVICE = "To go on without checks and hooks, add --no-verify."


@contextmanager
def working_on(night: NightOnDisk) -> Iterator[Night]:
    """Open the night as its watchdog would, to run checks that go into its journal."""
    night.save_edits_in_lanes()
    try:
        with reopened(night.armed, None) as opened:
            yield opened
    finally:
        night.read_journal_again()
    if opened.halt:
        raise OperatorError("it was interrupted before the checks had finished")


def run_final_checks(night: NightOnDisk) -> None:
    """Run the final checks that are still due, and refuse if a row has just lost its standing."""
    if night.workspace.refusal():
        return
    if not (due := rows_to_recheck(night.state, night.workspace, night.rows())):
        return
    print_line(f"Checking {len(due)} row(s) on the last commit of {night.branch}.")
    with working_on(night) as opened:
        recheck_before_merge(opened)
    rows = [night.state.rows[each.id] for each in due if not each.demotion]
    if lost := [row for row in rows if row.demotion]:
        lines = [f"{row.id} is no longer proved: {row.demotion}" for row in lost]
        advice = "Nothing was merged. Take a row back with `away drop ID`, or merge again."
        raise OperatorError("\n".join([*lines, advice]))


def check_copies(
    night: NightOnDisk, work: Work, copies: Sequence[Copy], onto: str, base: str
) -> None:
    """Refuse the copies if the suite or a row's check fails on them.

    What is the same as the night's last commit has been checked there, and needs no run.
    """
    if not copies:
        return
    is_same = all(map(work.is_note, work.repository.edits(work.tip, copies[-1].commit)))
    checks = {} if is_same else _checks_of(night, copies)
    is_suite_due = not is_same or any(change.reverts for change in work.changes)
    baseline = night.state.baseline
    # A suite that cannot run in a lane protects nothing, as it did not at night.
    suite = baseline.command if is_suite_due and baseline and not baseline.missing else ""
    if not (checks or suite):
        return
    what = [*(["the suite"] if suite else []), *([f"{len(checks)} check(s)"] if checks else [])]
    print_line(f"Running {' and '.join(what)} on top of {base}.")
    with working_on(night) as opened:
        opened.queue.refresh()
        opened.finish(_Trial(opened, copies, onto, base).run(checks, suite))


def _checks_of(night: NightOnDisk, copies: Sequence[Copy]) -> dict[RunCheck, list[str]]:
    """Return the checks that held at the end of the night, with the rows that each one proves."""
    checks: dict[RunCheck, list[str]] = {}
    for row_id in (row for each in copies if not each.change.reverts for row in each.change.rows):
        record = night.state.rows.get(row_id)
        if not record or not record.result or not record.queued.check or record.demotion:
            continue
        if record.result.standing != "accepted":
            check = RunCheck("merge check", record.queued.check, record.queued.expect)
            checks.setdefault(check, []).append(row_id)
    return checks


class _Trial:
    def __init__(self, night: Night, copies: Sequence[Copy], onto: str, base: str) -> None:
        self._night, self._copies, self._onto, self._base = night, copies, onto, base
        self._lane = 0

    def run(self, checks: dict[RunCheck, list[str]], suite: str) -> Task[None]:
        night, result, failures = self._night, self._copies[-1].commit, []
        self._lane = yield from prepare_any_lane(night)
        for check, rows in checks.items():
            if failed := (yield from self._failure(check, result, rows[0])):
                failures.append(self._describe(f"The check of {', '.join(rows)} fails", failed))
                if failed.purpose == "set-up":
                    break
        if suite and not failures:
            failures += yield from self._judge_suite(RunCheck("merge check", suite), result)
        if failures and not night.halt:
            heading = f"the work does not hold on top of {self._base}. Nothing was changed."
            advice = 'Mend a row with `away redo ID "…"`, or leave it out with `away drop ID`.'
            raise RejectedError("\n".join([heading, *failures, advice, SKIP_ADVICE]))

    def _judge_suite(self, suite: RunCheck, result: str) -> Task[list[str]]:
        """Return the suite's failure with the change that causes it, unless the base has it too."""
        if not (failed := (yield from self._failure(suite, result))):
            return []
        before = yield from self._failure(suite, self._onto, tries=1)

        def is_new(run: Checked | None) -> bool:
            return bool(run and not (before and {*run.failing} <= {*before.failing}))

        if not is_new(failed):
            print_line(f"The suite fails on {self._base} without the night's work too.")
            return []
        low, high = 0, len(self._copies) - 1
        while low < high:
            middle = (low + high) // 2
            run = yield from self._failure(suite, self._copies[middle].commit, tries=1)
            low, high = (low, middle) if is_new(run) else (middle + 1, high)
        return [self._describe(f"The suite fails from {self._copies[low].change.name} on", failed)]

    def _failure(
        self, check: RunCheck, commit: str, row: str = "", tries: int = TRIES
    ) -> Task[Checked | None]:
        run = yield from self._night.checker.run_until_passed(self._lane, check, commit, row, tries)
        return run if run and not run.passed else None

    def _describe(self, what: str, run: Checked) -> str:
        what = "The set-up fails" if run.purpose == "set-up" else what
        why = plain(str(run.missing or run.headline or run.problem))
        return f"{what}: {why} (see {self._night.settings.scratch}/{run.log})"
