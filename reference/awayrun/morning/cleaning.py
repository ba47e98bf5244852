"""Removes what a finished night leaves on the disk."""

import os

from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches
from awayrun.morning.review import Review
from awayrun.nights import worktree_of
from awayrun.queue.row import Row
from awayrun.text.characters import some_of
from awayrun.text.shell import quote

ARMING_COMMITS = 1
REFUSAL = "Nothing was removed; --force discards it"


def clean(review: Review, force: bool) -> list[str]:
    """Returns a line for each thing that stays."""
    review.require_over()
    settings, git = review.night.settings, review.branches.git
    has_worktree = os.path.isdir(settings.worktree)
    if not force and (loss := _would_be_lost(review, has_worktree)):
        raise OperatorError(f"{loss}. {REFUSAL}")
    # A row that is done has no use for its earlier attempts.
    left = [] if force else review.rows_left()
    kept = review.branches.refs(names.kept_refs(review.branch))
    staying = [ref for ref in kept if not force and (not has_worktree or _is_named(ref, left))]
    lines = [f"Kept work stays in {ref}" for ref in staying]
    if left:
        lines.append(_keep_queue(review, left))
    os.chdir(review.night.checkout)
    review.branches.remove_night(settings.worktree, review.branch, review.night.folder)
    for ref in set(kept) - set(staying):
        git.run("update-ref", "-d", ref)
    return lines


def clean_failed_arming(checkout: str, name: str, force: bool) -> None:
    """A worktree and branch with no `away.env`, as a failed bootstrap leaves them."""
    branches, worktree = Branches(checkout), worktree_of(checkout, name)
    branch = names.BRANCH_PREFIX + name
    if not force and branches.own_commits(branch) > ARMING_COMMITS:
        raise OperatorError(f"{branch} has commits that arming did not make. {REFUSAL}")
    if not force and (edits := branches.uncommitted(worktree)):
        raise OperatorError(f"{worktree} has uncommitted edits to {some_of(edits)}. {REFUSAL}")
    os.chdir(checkout)
    branches.remove_night(worktree, branch, f"{worktree}-run")


def _keep_queue(review: Review, left: list[Row]) -> str:
    """Arming may have moved the operator's only copy of these rows onto the branch."""
    branches, branch = review.branches, review.branch
    place = branches.git.text("rev-parse", "--short", f"refs/heads/{branch}")
    if not branches.is_merged(branch, review.base()):
        branches.git.run("update-ref", ref := names.kept_ref(branch, "queue"), place)
        place = ref
    command = f"git show {quote(f'{place}:{review.run_folder}queue.md')}"
    return f"Not done: {some_of([row.id for row in left])}. To see the queue: {command}"


def _is_named(ref: str, rows: list[Row]) -> bool:
    return any(ref in row.evidence for row in rows)


def _would_be_lost(review: Review, has_worktree: bool) -> str:
    if unmerged := review.unmerged():
        return f"{review.branch} has unmerged changes to {some_of(unmerged)}; run `away merge`"
    worktree = review.night.settings.worktree
    if has_worktree and (edits := review.branches.uncommitted(worktree)):
        return f"{worktree} has uncommitted edits to {some_of(edits)}"
    if lanes := sorted(review.state.retired_lanes):
        return f"{review.workspace.lane_path(lanes[0])} holds work that git could not save"
    return ""
