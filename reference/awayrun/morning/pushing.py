"""Pushes the night's work as the branches of one pull request, or of one for each row.

The commits are made on the remote's base branch, so that none of the operator's own unpushed
commits goes with them.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.picking import Logged, read_log
from awayrun.git.remotes import Remotes
from awayrun.morning.checks import check_copies
from awayrun.morning.merge import Choice, chosen, prepare
from awayrun.morning.night import NightOnDisk
from awayrun.morning.series import Copier, Copy, RejectedError
from awayrun.morning.work import Change, Work
from awayrun.text.shell import quote

# This file in the scratch folder holds the commits that were pushed to each remote branch.
PUSHED_NAME = "pushed.json"
WHOLE_SUFFIX = "pr"


class Proposal(NamedTuple):
    """A branch that was pushed for a pull request."""

    branch: str
    into: str  # This is another proposal's branch, if it is stacked on that.
    copies: Sequence[Copy]


class Pushed(NamedTuple):
    remotes: Remotes
    proposals: Sequence[Proposal]
    changed: Sequence[str]  # The branches that are new or have moved.
    withdrawn: Sequence[str]  # The branches of earlier pushes whose rows were taken back since.


def push(night: NightOnDisk, choice: Choice, per_row: bool, remote: str) -> Pushed:
    night.require_over()
    base = choice.base or night.base()
    remotes = Remotes(night.armed.checkout, night.repository.config, base, remote)
    work = prepare(night, choice)
    onto = night.repository.find(remotes.fetch_base()).id
    changes = chosen(night, work, onto, choice)
    heads, ours = remotes.heads(remotes.push_to, f"{night.branch}-*"), _read_pushed(night)
    earlier = _earlier_commits(night, heads, ours, onto)
    copier, label = Copier(night, work, choice.verifies), f"{remotes.target}/{remotes.base}"

    def build(stack: Sequence[Change]) -> list[Copy]:
        copies = copier.copy(stack, onto, label, earlier)
        if choice.verifies:
            check_copies(night, work, copies, onto, label)
        return copies

    with copier.keeping_copies():
        if per_row:
            stacks = _build_stacks(_stacks(night, changes), changes, build)
            proposals = [each for stack in stacks for each in _per_row(night, stack, remotes.base)]
        else:
            copies = build(changes)
            whole = Proposal(_branch(night, WHOLE_SUFFIX), remotes.base, copies)
            proposals = [whole] if copies else []
        tips = {each.branch: each.copies[-1].commit for each in proposals}
        moves = {branch: tip for branch, tip in tips.items() if heads.get(branch) != tip}
        _push(night, remotes, moves, heads, ours)
    withdrawn = [b for b in _withdrawn(night, work) if b in heads and b in ours and b not in tips]
    return Pushed(remotes, proposals, list(moves), withdrawn)


def _branch(night: NightOnDisk, name: str) -> str:
    return f"{night.branch}-{names.ref_part(name)}"


def _row_branch(night: NightOnDisk, change: Change) -> str:
    # The word keeps a row called "2" apart from the day's second night.
    return _branch(night, f"row-{change.rows[0]}" if change.rows else f"commit-{change.id[:7]}")


def _withdrawn(night: NightOnDisk, work: Work) -> list[str]:
    """Return the branches that have nothing left to propose, since their rows were taken back."""
    gone = [each for each in work.changes if each.reverts and not work.of_row(each.rows[0])]
    whole = [] if work.kept else [_branch(night, WHOLE_SUFFIX)]
    return list(dict.fromkeys([*whole, *(_row_branch(night, each) for each in gone)]))


def _stacks(night: NightOnDisk, changes: Sequence[Change]) -> list[list[Change]]:
    """Group the changes that share a row or a file, or of which one comes `after` another."""
    after = {row.id: row.after for row in night.rows()}
    stacks: list[list[Change]] = []
    for change in changes:
        needed = set(change.rows)
        while more := {name for row in needed for name in after.get(row, ())} - needed:
            needed |= more
        joined, apart = [change], []
        for stack in stacks:
            if any(each.paths & change.paths or needed & {*each.rows} for each in stack):
                joined += stack
            else:
                apart.append(stack)
        stacks = [*apart, sorted(joined, key=changes.index)]
    return sorted(stacks, key=lambda stack: changes.index(stack[0]))


def _build_stacks(
    stacks: Sequence[list[Change]],
    order: Sequence[Change],
    build: Callable[[Sequence[Change]], list[Copy]],
) -> list[list[Copy]]:
    """Copy each stack. One that fails alone may need an earlier row, so it goes on top of those."""
    waiting, built = list(stacks), list[tuple[list[Change], list[Copy]]]()
    while waiting:
        stack = waiting.pop(0)
        try:
            built.append((stack, build(stack)))
        except RejectedError:
            others = [each for each, _ in built]
            others += [each for each in waiting if order.index(each[0]) < order.index(stack[-1])]
            if not others:
                raise
            joined = sorted(
                (change for each in (stack, *others) for change in each), key=order.index
            )
            waiting, built = [joined, *(each for each in waiting if each not in others)], []
    return [copies for _, copies in built]


def _per_row(night: NightOnDisk, copies: Sequence[Copy], base: str) -> list[Proposal]:
    """Return a proposal for each row of a stack. Those between a row's two commits go with it."""
    branches = [_row_branch(night, copy.change) for copy in copies]
    proposals: list[Proposal] = []
    start = 0
    for end in range(1, len(copies) + 1):
        if set(branches[start:end]).isdisjoint(branches[end:]):
            into = proposals[-1].branch if proposals else base
            proposals.append(Proposal(branches[start], into, copies[start:end]))
            start = end
    return proposals


def _read_pushed(night: NightOnDisk) -> dict[str, list[str]]:
    data = night.files.read(f"{night.settings.scratch}/{PUSHED_NAME}")
    pushed: dict[str, list[str]] = json.loads(data or b"{}")
    return pushed


def _earlier_commits(
    night: NightOnDisk, heads: Mapping[str, str], ours: Mapping[str, list[str]], onto: str
) -> list[Logged]:
    """Return the commits that we pushed before. Those that are used again need no new review."""
    tips = [tip for branch, tip in heads.items() if tip in ours.get(branch, ())]
    return read_log(night.repository, "--ignore-missing", *tips, f"^{onto}") if tips else []


def _push(
    night: NightOnDisk,
    remotes: Remotes,
    moves: Mapping[str, str],
    heads: Mapping[str, str],
    ours: dict[str, list[str]],
) -> None:
    for branch, tip in moves.items():
        if branch in heads and heads[branch] not in ours.get(branch, ()):
            deleting = f"git push {quote(remotes.push_to)} --delete {quote(branch)}"
            raise OperatorError(
                f"{branch} on {remotes.push_to} has commits that this night did not push, so"
                f" nothing was pushed. If they may go, run `{deleting}` first"
            )
        ours.setdefault(branch, []).append(tip)
    if moves:
        night.files.write(f"{night.settings.scratch}/{PUSHED_NAME}", json.dumps(ours).encode())
        remotes.push(moves, heads)
