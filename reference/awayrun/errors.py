"""The failures that are expected, and printing them. Anything else that is raised is a bug."""

import sys


class OperatorError(Exception):
    """Something that the operator must mend. The message says what, and how."""

    def __init__(self, cause: str, file: str = "", line: int = 0) -> None:
        place = f"{file}:{line}" if line else file
        super().__init__(f"{place}: {cause}" if place else cause)
        self.cause = cause
        self.file = file
        self.line = line


class WorkspaceError(Exception):
    """Git refused or failed. The message holds the command and what git said."""


class WorktreeBusyError(WorkspaceError):
    """Another git process holds the run's worktree. Nothing was changed, so try again."""


def say(line: str) -> None:
    """Print a line on stderr, and carry on if stderr is closed or full."""
    try:
        if sys.stderr:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()
    except (OSError, ValueError):
        return
