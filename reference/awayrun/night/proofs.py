"""The rules by which a row is `verified`: which runs it needs, and what their results show.

A row's check must fail before its change and pass after it. It must also pass by the operator's
*yardstick*: with the tests, configuration and scripts as they were. A failure is run once more, so
that a flaky test is told from a real one. Whatever these runs cannot show is a *doubt*. A row with
doubts is never verified, and a reviewer decides whether it lands.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from awayrun.night.events import Checked, Purpose
from awayrun.outcomes import MAX_FAILING_TESTS
from awayrun.queue.row import Row
from awayrun.text.characters import some_of

# These runs do not depend on what else lands meanwhile, so they need no place in the merge queue.
PROOFS: tuple[Purpose, ...] = ("before", "yardstick", "suite yardstick")
FLAKY = "its check is flaky: it both failed and passed on the same code"
TRIES = 2
TRIES_OF_A_FLAKY_SUITE = 4
QUICK_RUN_SECONDS = 20


class RunCheck(NamedTuple):
    purpose: Purpose
    command: str = ""
    expect: str = ""
    commit: str = ""  # The tree to run it on, if that is not the candidate.
    base: str = ""  # The tip that this tree was made from.
    again: bool = False  # It repeats a run that failed on the old code.


class Trees(NamedTuple):
    """The commits on which a candidate is proved. One that is empty needs no run."""

    base: str = ""  # The tip, without the row's change.
    before: str = ""  # The old code with the row's own tests. It is empty if no code changed.
    yardstick: str = ""  # The new code, with all that decides the check as it was.
    suite_yardstick: str = ""
    altered: Sequence[str] = ()  # The files that decide the check or the suite, and were changed.
    tampering: Sequence[str] = ()  # What in the row's code could pass a check without the work.


class Runs:
    """What has been run on one candidate so far, and what follows from it."""

    def __init__(
        self, row: Row, suite: str, trees: Trees, checks: Sequence[Checked], flaky: Collection[str]
    ) -> None:
        """`suite` is empty if the row is not held to one. `flaky` lists commands."""
        self._row, self._trees, self._flaky = row, trees, flaky
        self._suite = "" if suite == row.check else suite
        self._runs: dict[Purpose, list[Checked]] = {}
        for check in checks:
            self._runs.setdefault(check.purpose, []).append(check)

    def last(self, purpose: Purpose) -> Checked | None:
        return self._runs[purpose][-1] if purpose in self._runs else None

    def next_proof(self) -> RunCheck | None:
        row, trees, again = self._row, self._trees, "before" in self._runs
        wanted = (
            RunCheck("before", row.check, row.expect, trees.before, trees.base, again),
            RunCheck("yardstick", row.check, row.expect, trees.yardstick, trees.base),
            RunCheck("suite yardstick", self._suite, "", trees.suite_yardstick, trees.base),
        )
        due = (run for run in wanted if run.command and run.commit and self._is_due(run.purpose))
        return next(due, None)

    def next_check(self) -> RunCheck | Checked | None:
        """Return the next run of the check or the suite, or the run that fails the row, or None."""
        if self._row.check and (step := self._until_passed("check", self._row.check, TRIES)):
            return step
        tries = TRIES_OF_A_FLAKY_SUITE if self._suite in self._flaky else TRIES
        step = self._until_passed("suite", self._suite, tries) if self._suite else None
        if not isinstance(step, Checked) or step.missing:
            return step
        # The row is to blame only for tests that pass without it.
        if not (before := self.last("suite before")):
            return RunCheck("suite before", self._suite, "", self._trees.base, self._trees.base)
        return step if before.passed or not {*step.failing} <= {*before.failing} else None

    def doubts(self) -> list[str]:
        """Return what the runs could not prove, each as a clause that a reviewer can judge."""
        trees, before, doubts = self._trees, self.last("before"), [*self._trees.tampering]
        altered = f": {some_of(trees.altered)}" if trees.altered else ""
        if not trees.before:
            doubts.append(f"it changes no code, only tests or what decides the check{altered}")
        elif before and before.passed and trees.before == trees.base:
            doubts.append("its check passed already without the change")
        elif before and before.passed:
            doubts.append("its check, with the tests that it brings, passes on the old code too")
        for run in (self.last("yardstick"), self.last("suite yardstick")):
            if run and not run.passed:
                name = "its check" if run.purpose == "yardstick" else "the suite"
                said = f" ({run.headline})" if run.headline else ""
                doubts.append(f"{name} fails{said} unless these are changed too{altered}")
        failed = before if before and not before.passed else None
        if failed and any(_lost_tests(failed, after) for after in self._runs_after()):
            doubts.append("tests that ran before the change are now skipped or no longer run")
        if self._row.check in self._flaky:
            doubts.append(FLAKY)
        if (suite := self.last("suite")) and not suite.passed and not suite.failing:
            doubts.append("the suite fails both with and without the change")
        return doubts

    def proof(self) -> str:
        """Return the proof in a line, such as "failed before, 12 passed after"."""
        before, after = self.last("before"), self.last("check")
        words = [f"{'passed' if before.passed else 'failed'} before"] if before else []
        if after:
            words.append(f"{after.counts[0]} passed after" if after.counts else "passed after")
        if (yardstick := self.last("yardstick")) and yardstick.passed:
            words.append("also with its tests as they were")
        if (suite := self.last("suite")) and not suite.passed:
            words.append("the suite fails without it too")
        return ", ".join(words)

    def _is_due(self, purpose: Purpose) -> bool:
        """A quick failure on the old code is run again, since a chance one proves nothing."""
        if not (last := self.last(purpose)):
            return True
        is_quick = last.ended_at - last.started_at < QUICK_RUN_SECONDS
        has_failed = purpose == "before" and not last.passed
        return has_failed and is_quick and len(self._runs[purpose]) < TRIES

    def _runs_after(self) -> list[Checked | None]:
        """Return the runs on the new code that should have the tests of the run before."""
        has_same_tests = self._trees.before == self._trees.base
        return [self.last("check"), self.last("yardstick") if has_same_tests else None]

    def _until_passed(self, purpose: Purpose, line: str, tries: int) -> RunCheck | Checked | None:
        last = self.last(purpose)
        if last and last.passed:
            return None
        if last and (last.missing or len(self._runs[purpose]) >= tries):
            return last
        return RunCheck(purpose, line, self._row.expect if purpose == "check" else "")


def _lost_tests(before: Checked, after: Checked | None) -> bool:
    """Return whether a test that ran before the change was made to skip, or to vanish."""
    if not (before.counts and after and after.counts and after.passed):
        return False
    (passed, failed, skipped), (now_passed, _, now_skipped) = before.counts, after.counts
    return now_passed < passed + failed and (now_skipped > skipped or now_passed <= passed)


def may_fail_the_proof(run: Checked, before: Checked, patch: str, files: Collection[str]) -> bool:
    """Return whether a later run may have failed in one of the tests that proved a row.

    Later rows are free to change what the other tests expect. `before` is the row's run on the old
    code, `patch` is its change, and `files` are the test files that were put back for `run`.
    """
    if _every_test_passed(run):  # Something else failed, such as a floor on coverage.
        return _every_test_passed(before)
    if not run.failing or MAX_FAILING_TESTS in (len(run.failing), len(before.failing)):
        return True
    if {*run.failing} & {*before.failing, *files}:  # A runner names a file that fails to load.
        return True
    if before.failing and not any(f"b/{name}\n" in patch for name in before.failing):
        return False
    # The row's tests did not load on the old code, so only its patch has their names.
    names = (re.findall(r"\w+", re.sub(r"[\[(].*", "", name)) for name in run.failing)
    return any(not words or words[-1] in patch for words in names)


def _every_test_passed(run: Checked) -> bool:
    return bool(run.counts and run.counts[0] and not run.counts[1])
