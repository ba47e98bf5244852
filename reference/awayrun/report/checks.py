"""Picks the run of a check that is worth showing, and puts its result into words."""

from awayrun.night.events import Checked, Purpose
from awayrun.night.state import Launch

# A failure of one of these rejects the work. The other runs only prove it.
DECIDING: tuple[Purpose, ...] = ("set-up", "check", "suite")
ON_THE_OLD_CODE: tuple[Purpose, ...] = ("before", "check at arming")


def deciding_run(launch: Launch, row_id: str, has_landed: bool) -> Checked | None:
    """Return the run that rejected the launch's work on a row, or else the row's own check."""
    # A failure that passed when it was run again has rejected nothing.
    latest = {run.purpose: run for run in launch.checks if run.row == row_id}
    failures = (run for run in latest.values() if run.purpose in DECIDING and not run.passed)
    return latest.get("check") if has_landed else next(failures, latest.get("check"))


def headline_of(check: Checked) -> str:
    """Return the failing test or the error. Release 0.1.0 stored only the output."""
    if check.headline or check.passed or not check.output:
        return check.headline
    from awayrun.project.runners import headline  # It is too slow to load for every status.

    return headline(check.output)


def with_headline(evidence: str, check: Checked | None) -> str:
    """Return a row's evidence with its failure's whole headline in place of what it quotes."""
    if not check or check.passed:
        return evidence
    start, failure, rest = evidence.partition(f"{check.purpose} failed ({check.problem}")
    hint, quotes, _ = rest.partition("): ")
    if not quotes:
        return evidence
    return f"{start}{failure}{hint}): {headline_of(check)}".removesuffix(": ")


def describe_check(check: Checked) -> str:
    if check.passed:
        return "passed"
    return f"failed ({check.problem}): {headline_of(check)}".removesuffix(": ")


def describe_run(check: Checked) -> str:
    """Say what a run was for and how it went, such that an expected failure reads as one."""
    if check.purpose not in ON_THE_OLD_CODE:
        return f"{check.purpose} {describe_check(check)}"
    if check.passed:
        return "check passes on the old code too"
    return "check fails on the old code" + (" again" if check.again else ", as it should")
