"""Git, as a night needs it. Any method may raise WorkspaceError.

*Work* is a commit whose one parent is the commit that its lane started from, so its diff is
everything that a row has changed so far. Paths are relative to the repository, with `/`.
A lane holds each tree without the run folder, and its work carries that folder unchanged.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol


class Change(NamedTuple):
    status: Literal["A", "M", "D"]
    path: str


class Candidate(NamedTuple):
    """Work replayed on the tip, ready to be checked and landed."""

    commit: str  # Its one parent is `base`. It is `base` itself if nothing changes.
    base: str
    changes: tuple[Change, ...] = ()
    # Also files that still hold the markers from `start`. With any, there is nothing to check.
    conflicts: tuple[str, ...] = ()


class Landing(NamedTuple):
    result: Literal["landed", "tip_moved", "overlap"]
    overlap: tuple[str, ...] = ()  # Paths with uncommitted edits in the run's worktree.


class Workspace(Protocol):
    @property
    def branch(self) -> str:
        """What the run's worktree had checked out when this port was first asked."""

    @property
    def main_checkout(self) -> str:
        """The operator's own checkout. We only ever read it."""

    def refusal(self) -> str | None:
        """Why no agent may start: the worktree is missing, a main checkout, or off `branch` or
        `away/*`. Cheap enough to ask before every launch."""

    def recover(self) -> None:
        """Break the git locks that a dead watchdog left, and finish its half-made landing."""

    def tip(self) -> str: ...

    def has_landed(self, commit: str) -> bool: ...

    def changed_paths(self, before: str, after: str) -> list[str]:
        """Return the paths that differ between two commits, sorted."""

    def lane_path(self, lane: int) -> str: ...

    def has_lane(self, lane: int) -> bool:
        """It has been created and sealed, and is still there."""

    def is_damaged(self, lane: int) -> bool:
        """Something that its bootstrap made, such as `node_modules`, is mostly gone."""

    def create_lane(self, lane: int, commit: str) -> None:
        """A shared clone with no remotes at `commit`, in place of any half-made one.

        It holds the untracked files that arming saved. They are never work, and `start` and
        `check_out` put them back.
        """

    def seal_lane(self, lane: int) -> None:
        """Bootstrap is over. What it made is no row's work, and checks may see it.

        Files that it hard-linked are replaced by copies, so that no edit reaches a cache.
        """

    def seal_lane_again(self, lane: int) -> None:
        """Set-up has run again, after `check_out` or `stage`. The untracked files that are in the
        lane now replace those of earlier set-ups, and its changes to tracked files are undone."""

    def start(self, lane: int, work: str = "") -> tuple[str, ...]:
        """Ready a lane for an agent: the tip, with `work` (a commit or ref) laid over it as
        uncommitted changes. Returns the paths that were left with conflict markers."""

    def snapshot(self, lane: int) -> str:
        """The lane's files as work; empty if nothing changed. The lane is left as it is.

        Edits to the run folder and the sandbox's placeholders are not work.
        """

    def keep(self, name: str, work: str) -> str:
        """Put work under `refs/away/<date>/` and return the ref."""

    def stage(self, lane: int, work: str, message: str) -> Candidate:
        """Replay `work` (it may be empty) on the tip, then `check_out` the result."""

    def check_out(self, lane: int, commit: str) -> None:
        """Make the lane exactly this tree. Ignored paths that appeared since it was sealed are
        set aside until the next `start`."""

    def set_aside(self, lane: int) -> list[str]:
        """The files that `check_out` has set aside, or some hundreds of them."""

    def land(self, candidate: Candidate) -> Landing:
        """Move the branch, and the index and files of the run's worktree, together."""

    def diff(self, commit: str, limit_bytes: int) -> str:
        """The patch of one commit against its parent, cut at the limit."""

    def read(self, commit: str, pattern: str) -> str | None:
        """The text of the first file of a commit or ref whose path matches the glob."""

    def commits_since(self, commit: str) -> list[tuple[str, str]]:
        """Id and subject of the branch's later commits that change anything outside the run
        folder, oldest first."""

    def revert(self, commits: Sequence[str], message: str) -> Candidate:
        """One commit on the tip that undoes these outside the run folder. It is not landed."""

    def commit_records(self, paths: Sequence[str], message: str) -> None:
        """Commit the run folder and `paths` as they stand in the run's worktree, and nothing
        else. No commit is made if they are unchanged."""
