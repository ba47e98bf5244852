"""Puts the work that was kept on the base branch, one commit for each row."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from awayrun import history
from awayrun.errors import OperatorError
from awayrun.git.picking import Author, read_log
from awayrun.morning.checks import check_copies, run_final_checks
from awayrun.morning.night import NightOnDisk
from awayrun.morning.series import Copier, Copy
from awayrun.morning.work import Change, Work
from awayrun.queue.row import is_dropped


class Choice(NamedTuple):
    """What the operator wants merged, and where."""

    rows: Sequence[str] = ()  # With none named, all the work is meant.
    base: str = ""
    verifies: bool = True  # Checks and hooks run.


class Merge(NamedTuple):
    base: str
    copies: Sequence[Copy]
    left: Sequence[Change]  # These were not chosen.


def merge(night: NightOnDisk, choice: Choice, with_notes: bool = False) -> Merge:
    night.require_over()
    base = night.base(choice.base)
    night.branches.require_idle(base)
    work, onto = prepare(night, choice), night.tip_of(base)
    changes = chosen(night, work, onto, choice)
    left = [change for change in work.pending(onto) if change not in changes]
    if with_notes:
        changes.append(_notes(night, work, onto))
    copier = Copier(night, work, choice.verifies)
    with copier.keeping_copies():
        copies = copier.copy(changes, onto, base)
        if choice.verifies:
            check_copies(night, work, copies, onto, base)
        if choice.base:
            night.files.write(night.places.merged_into, os.fsencode(base))
        if copies:
            night.branches.fast_forward(base, onto, copies[-1].commit)
    with suppress(OSError, OperatorError):  # `away clean` saves it again.
        history.save(night.summary())
    return Merge(base, copies, left)


def prepare(night: NightOnDisk, choice: Choice) -> Work:
    """Run the final checks that are due, and return the work as it then stands."""
    for row_id in choice.rows:
        night.row(row_id)
    night.commit_records("the morning's rulings")
    if choice.verifies:
        run_final_checks(night)
    return night.work()


def chosen(night: NightOnDisk, work: Work, onto: str, choice: Choice) -> list[Change]:
    """Return the changes that the operator wants and the commit `onto` lacks."""
    pending = work.pending(onto)
    if not choice.rows:
        return pending
    rows = [night.row(row_id) for row_id in choice.rows]
    ids = {row.id for row in rows}
    changes = [change for change in pending if ids.intersection(change.rows)]
    for row in rows:
        if not work.of_row(row.id) and not any(row.id in change.rows for change in changes):
            why = "was dropped" if is_dropped(row) else f"has nothing on {night.branch}"
            raise OperatorError(f"{row.id} {why}, so it cannot be merged")
    for change in changes:
        if not ids.issuperset(change.rows):
            raise OperatorError(
                f"you resolved the conflicts of {change.name} in one commit, so name them all"
            )
    return changes


def _notes(night: NightOnDisk, work: Work, onto: str) -> Change:
    """Return the change that gives `onto` the run folder and the night's proposals."""
    repository = work.repository
    tree, (last,) = repository.find(onto).tree, read_log(repository, "-1", work.tip)
    edits = repository.edits(tree, last.tree)
    entries = {path: edit.new for path, edit in edits.items() if work.is_note(path)}
    step = tree, repository.edited(tree, entries)
    message = f"chore(away): add the notes of night {night.armed.name}"
    # With no author given, git takes the operator and the present time.
    commit = last._replace(id="", author=Author("", "", ""))
    return Change((), (commit,), (step,), frozenset(entries), message, with_run_folder=True)
