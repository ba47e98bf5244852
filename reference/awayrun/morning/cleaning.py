"""Removes what a finished night leaves on the disk."""

import os
from contextlib import suppress

from awayrun.core.acceptance import some_of
from awayrun.errors import OperatorError
from awayrun.morning.review import Review
from awayrun.system.git import names


def clean(review: Review, force: bool) -> list[str]:
    """Returns the refs of kept work that stay."""
    review.require_over()
    settings, git = review.night.settings, review.branches.git
    has_worktree = os.path.isdir(settings.worktree)
    if not force and (loss := _would_be_lost(review, has_worktree)):
        raise OperatorError(f"{loss}. Nothing was removed; --force discards it")
    # A row that is done has no use for its earlier attempts.
    open_rows = [] if force or not has_worktree else _open_rows_evidence(review)
    kept = review.branches.refs(names.kept_refs(review.branch))
    staying = [ref for ref in kept if not force and (not has_worktree or _is_named(ref, open_rows))]
    os.chdir(review.night.checkout)
    review.branches.remove_worktree(settings.worktree, review.branch)
    for ref in set(kept) - set(staying):
        git.run("update-ref", "-d", ref)
    review.files.remove(os.path.dirname(review.night.env_path))
    with suppress(OSError):
        os.rmdir(os.path.dirname(settings.worktree))
    return staying


def _open_rows_evidence(review: Review) -> list[str]:
    return [row.evidence for row in review.queue.read().rows if row.status != "done"]


def _is_named(ref: str, evidence: list[str]) -> bool:
    return any(ref in text for text in evidence)


def _would_be_lost(review: Review, has_worktree: bool) -> str:
    if unmerged := review.unmerged():
        return f"{review.branch} has unmerged changes to {some_of(unmerged)}; run `away merge`"
    worktree = review.night.settings.worktree
    if has_worktree and (edits := review.branches.uncommitted(worktree)):
        return f"{worktree} has uncommitted edits to {some_of(edits)}"
    if lanes := sorted(review.ledger.retired_lanes):
        return f"{review.workspace.lane_path(lanes[0])} holds work that git could not save"
    return ""
