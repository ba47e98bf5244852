"""Gathers the evidence on a candidate for the verdict: its trees, and the runs that apply to it."""

from collections.abc import Callable, Sequence
from functools import partial

from awayrun.night.checks import Checker
from awayrun.night.events import Checked
from awayrun.night.proofs import PROOFS, RunCheck, Trees
from awayrun.night.runtime import Runtime, Task
from awayrun.night.state import RowState
from awayrun.night.verdict import Evidence
from awayrun.ports import Candidate, Change, Workspace
from awayrun.project.deciders.sorting import ChangeParts, split_change
from awayrun.project.flags import flags_of
from awayrun.project.tampering import signs_of_tampering

# The rows that have not landed yet, and that a candidate is put on top of, oldest first.
Ahead = Sequence[tuple[RowState, Candidate]]


def gather(
    runtime: Runtime,
    checker: Checker,
    row: RowState,
    candidate: Candidate,
    diff: Callable[[], str],
    ahead: Ahead = (),
) -> Evidence:
    """Return what is known of a candidate. `diff` returns its patch."""
    trees = _trees(runtime, candidate, row.queued.check, checker.green_suite, ahead)
    runtime.journal.inputs.note_candidate(candidate, row.queued.scope, trees)
    evidence = Evidence(
        runtime.settings,
        checker.green_suite,
        candidate=candidate,
        trees=trees,
        flags=flags_of(candidate.changes, diff),
    )
    earlier = tuple(
        each for each in row.checks if _applies(runtime, row, each, candidate, trees, ahead)
    )
    return evidence._replace(checks=earlier, flaky=runtime.state.flaky)


def add_check(
    runtime: Runtime, checker: Checker, lane: int, row: RowState, step: RunCheck, evidence: Evidence
) -> Task[Evidence | None]:
    """Run a check, and return the evidence with it. Return None if the night cut it short."""
    assert evidence.candidate
    check = yield from checker.run(lane, step, step.commit or evidence.candidate.commit, row.id)
    if not check:
        return None
    if check.purpose == "set-up" and step.commit:
        # Another tree could not be set up, so its run has failed. The candidate is not to blame.
        check = check._replace(purpose=step.purpose, missing=None)
    if not check.passed:
        runtime.raise_if_disk_is_full()
        evidence = evidence._replace(set_aside=runtime.workspace.set_aside(lane))
    return evidence._replace(checks=(*evidence.checks, check))


def _trees(runtime: Runtime, candidate: Candidate, check: str, suite: str, ahead: Ahead) -> Trees:
    workspace = runtime.workspace
    base, commit, changes = candidate.base, candidate.commit, candidate.changes
    if not (check and changes):
        return Trees(base)
    parts = split(workspace, check, base, commit, changes)
    for_suite = split(workspace, suite, base, commit, changes) if suite not in ("", check) else None
    read_old, read_new = (partial(workspace.read_file, each) for each in (base, commit))
    paths = [path for status, path in changes if status != "D"]
    tampering = signs_of_tampering(check, paths, parts.without_code, read_old, read_new)
    if (earlier := _altered_by_earlier_rows(runtime, check, commit, ahead)).altered:
        altered, restore = [*parts.altered, *earlier.altered], {**parts.restore, **earlier.restore}
        parts = parts._replace(altered=altered, restore=restore)
    return Trees(
        base,
        workspace.amend(base, parts.own_tests, modes_from=commit) if parts.has_code else "",
        restored(workspace, base, commit, parts),
        restored(workspace, base, commit, for_suite) if for_suite else "",
        list(dict.fromkeys([*parts.altered, *(for_suite.altered if for_suite else ())])),
        tampering,
    )


def _altered_by_earlier_rows(
    runtime: Runtime, check: str, commit: str, ahead: Ahead
) -> ChangeParts:
    """Split what earlier rows changed, since one of them may have bent this row's test.

    A row is left out if a reviewer approved it, or if it was held to this same check.
    """
    state, workspace = runtime.state, runtime.workspace

    def is_unread(row: RowState) -> bool:
        return row.review != "approved" and row.queued.check != check

    results = [
        r.result for r in state.rows.values() if r.result and r.result.commit and is_unread(r)
    ]
    paths = {path for result in results for path in result.files}
    paths.update(path for row, staged in ahead if is_unread(row) for _, path in staged.changes)
    lists_all = all(len(result.files) == result.file_count for result in results)
    changes = workspace.changes(state.base, commit) if paths else []
    changes = [change for change in changes if change.path in paths or not lists_all]
    return split(workspace, check, state.base, commit, changes)


def split(
    workspace: Workspace, command: str, old: str, new: str, changes: Sequence[Change]
) -> ChangeParts:
    read_old, read_new = (partial(workspace.read_file, commit) for commit in (old, new))
    return split_change(command, changes, read_old, read_new)


def restored(workspace: Workspace, old: str, new: str, parts: ChangeParts) -> str:
    """Return `new` with all that decides a command as it was in `old`, or "" if that is `new`."""
    commit = workspace.amend(new, parts.restore, modes_from=old) if parts.restore else new
    return "" if commit == new else commit


def _applies(
    runtime: Runtime,
    row: RowState,
    check: Checked,
    candidate: Candidate,
    trees: Trees,
    ahead: Ahead,
) -> bool:
    """Return whether an earlier run of this row says something about this candidate."""
    if check.purpose == "before" and check.commit == check.base:
        # It ran on the old code alone, so it serves any work that brings no tests.
        is_relevant = trees.before == trees.base and check.command == row.queued.check
        return is_relevant and _still_holds(runtime, row, check.base, candidate, ahead)
    if check not in row.last_work.checks:
        return False
    if check.purpose in PROOFS:
        return _still_holds(runtime, row, check.base, candidate, ahead)
    return check.base == candidate.base if check.base else check.commit == candidate.commit


def _still_holds(
    runtime: Runtime, row: RowState, base: str, candidate: Candidate, ahead: Ahead
) -> bool:
    """Return whether a proof on an older tip stands, given what has landed since.

    It does not if that could be the same fix: it has the same check, or touches the same files.
    """
    if base == candidate.base:
        return True
    workspace, check = runtime.workspace, row.queued.check
    commits = [staged.commit for _, staged in ahead]
    if base in commits:
        ahead = ahead[commits.index(base) + 1 :]
    elif not workspace.has_landed(base):
        return False  # It was proved on top of a row that has left the merge queue.
    if any(other.queued.check == check for other, _ in ahead):
        return False
    own = {path for _, path in candidate.changes}
    if any(path in own or path in check for _, path in workspace.changes(base, candidate.base)):
        return False
    since = () if base in commits else {commit for commit, _ in workspace.commits_since(base)}
    rows = runtime.state.rows.values()
    return not any(r.queued.check == check and r.result and r.result.commit in since for r in rows)
