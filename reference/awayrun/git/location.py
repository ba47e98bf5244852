"""Where a checkout keeps its git data, and what it is doing, read from files for speed."""

import os
from typing import NamedTuple

from awayrun.git import names
from awayrun.git.command import Git, decode
from awayrun.git.disk import files

DETACHED = "HEAD"
OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Location(NamedTuple):
    git_dir: str  # This checkout's own.
    common_dir: str  # Shared by all of the repository's worktrees.

    def checked_out(self) -> str:
        head = line_of(f"{self.git_dir}/HEAD")
        if head == "ref: refs/heads/.invalid":  # The refs are in a reftable.
            git = Git(self.git_dir, {"GIT_DIR": self.git_dir})
            head = "ref: " + decode(git.attempt("symbolic-ref", "HEAD").output).strip()
        return head.partition("ref: refs/heads/")[2] or DETACHED


def locate(checkout: str) -> Location | None:
    """None unless `checkout` itself is the top of a checkout: its parents do not count."""
    git_dir = f"{checkout}/.git"
    if os.path.isfile(git_dir):
        git_dir = os.path.join(checkout, line_of(git_dir).removeprefix("gitdir: "))
    if not os.path.isfile(f"{git_dir}/HEAD"):
        return None
    common_dir = os.path.join(git_dir, line_of(f"{git_dir}/commondir"))
    return Location(os.path.realpath(git_dir), os.path.realpath(common_dir))


def refusal(worktree: str, branch: str) -> str | None:
    if not os.path.isdir(worktree):
        return names.missing_refusal(worktree)
    location = locate(worktree)
    if location is None:
        return f"{worktree} is not a git worktree"
    for marker, operation in OPERATIONS.items():
        if os.path.lexists(f"{location.git_dir}/{marker}"):
            return f"{worktree} has a {operation} in progress"
    if wrong_branch := names.branch_refusal(worktree, location.checked_out(), branch):
        return wrong_branch
    if location.git_dir == location.common_dir:
        return f"{worktree} is a main checkout, not a linked worktree"
    return None


def line_of(path: str) -> str:
    return decode(files.read(path) or b"").rstrip("\r\n")
