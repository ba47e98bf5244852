"""Chooses the branch that a night starts from."""

from awayrun.config.layers import Given
from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.branches import Branches


def choose_base(branches: Branches, top: str, named: Given | None) -> tuple[str, list[str]]:
    """Return the branch, and notes for the plan. `top` is the working tree that the user is in."""
    notes = []
    if named:
        base = named.text.strip().removeprefix("refs/heads/")
        if problem := branches.base_problem(base):
            raise OperatorError(problem, named.source, named.line)
    elif branches.base_problem(base := branches.checked_out(top)):
        current, base = base, branches.default()
        notes.append(f"{_why_not(branches, top, current, base)}, so the night starts from {base}")
    upstream, count = branches.behind_upstream(base)
    if count:
        notes.append(
            f"{base} is {count} commit(s) behind {upstream}, and the night will not see them;"
            " pull first if it should"
        )
    return base, notes


def _why_not(branches: Branches, top: str, current: str, default: str) -> str:
    """Say why the night does not start from HEAD. Refuse if it would miss the user's commits."""
    if current.startswith(names.BRANCH_PREFIX):
        return f"you are on {current}, a night's own branch"
    if current:
        return f"{current} has no commit yet"
    if not branches.holds_head_of(top, default):
        raise OperatorError(
            f"HEAD is detached, at a commit that {default} lacks, and the morning needs a branch to"
            " merge into. Make one with `git switch -c NAME`, or name one with --base"
        )
    return "HEAD is detached"
