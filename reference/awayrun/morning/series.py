"""Copies a night's changes onto another commit, one commit each. No branch is moved here."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.git import names
from awayrun.git.as_user import Committer, Draft, HookRefusedError
from awayrun.git.lane_hooks import COMMIT_HOOKS
from awayrun.git.picking import Logged, pick, stamp_of
from awayrun.morning.night import NightOnDisk
from awayrun.morning.work import Change, Work
from awayrun.report.wording import visible
from awayrun.text.characters import some_of
from awayrun.text.shell import quote

MAX_HOOK_LINES = 30
DRAFTS_REF = "drafts"
LINK_MODE = "120000"


class Copy(NamedTuple):
    change: Change
    commit: str
    subject: str


class RejectedError(OperatorError):
    """The changes conflict with the commit that they were put on, or fail their checks there."""


class Copier:
    def __init__(self, night: NightOnDisk, work: Work, runs_hooks: bool) -> None:
        self._night, self._work, self._repository = night, work, work.repository
        self._committer = Committer(night.armed.checkout, work.repository)
        self._runs_hooks = runs_hooks

    def copy(
        self, changes: Sequence[Change], onto: str, base: str, earlier: Sequence[Logged] = ()
    ) -> list[Copy]:
        """Return the new commits, on top of `onto`. A change that is there already gets none.

        `base` names `onto` in messages. Any of the `earlier` commits that still fits is used again.
        """
        steps = self.steps(changes, self._repository.find(onto).tree, base)
        made = {(each.parents[0], each.tree, each.message): each.id for each in earlier}
        copies, stamps = list[Copy](), []
        parent, tree = onto, self._repository.find(onto).tree
        with ExitStack() as stack:
            if any(self._hooks_for(change) for change, _, _ in steps):
                for _, _, after in steps:
                    self._pin(after)
                stack.enter_context(self._committer.hooks_worktree(onto))
            for change, before, after in steps:
                # The trees differ only if a hook has reformatted an earlier commit.
                merged = pick(self._repository, before, after, tree, is_forced=True)
                if merged.conflicts:
                    raise self._conflict(change, merged.conflicts, changes, base)
                draft = Draft(merged.tree, change.message, change.commits[-1].author)
                draft = self._after_hooks(change, draft, parent, tree)
                tree, key = draft.tree, (parent, draft.tree, draft.message.strip())
                parent = made.get(key) or self._committer.commit(draft, parent)
                copies.append(Copy(change, parent, draft.message.partition("\n")[0]))
                stamps.append((change, stamp_of(draft.author, draft.message)))
                if self._hooks_for(change) or len(copies) == len(steps):
                    self._pin(parent)
        self._work.remember_copies(stamps)
        return copies

    @contextmanager
    def keeping_copies(self) -> Iterator[None]:
        """Keep the copies under a ref meanwhile, so that `git gc` leaves them alone."""
        try:
            yield
        finally:
            self.discard_copies()

    def discard_copies(self) -> None:
        branches = self._night.branches
        self._committer.remove_hooks_worktree()
        for ref in branches.refs(names.kept_ref(self._night.branch, DRAFTS_REF)):
            branches.git.run("update-ref", "-d", ref)

    def _pin(self, commit_or_tree: str) -> None:
        ref = f"{names.kept_ref(self._night.branch, DRAFTS_REF)}/{commit_or_tree}"
        self._repository.git.run("update-ref", ref, commit_or_tree)

    def steps(
        self, changes: Sequence[Change], tree: str, base: str
    ) -> list[tuple[Change, str, str]]:
        """Return each change that does something to `tree`, with the trees before and after it."""
        steps = []
        for change in changes:
            merged = self._work.apply(change, tree)
            if merged.conflicts:
                raise self._conflict(change, merged.conflicts, changes, base)
            if merged.tree != tree:
                steps.append((change, tree, merged.tree))
            tree = merged.tree
        return steps

    def _conflict(
        self, change: Change, paths: Sequence[str], taken: Sequence[Change], base: str
    ) -> RejectedError:
        night, work = self._night, self._work
        ids = [each.id for each in work.changes]
        earlier = ids[: ids.index(change.id)] if change.id in ids else []
        left_out = {*earlier} - {each.id for each in taken}
        needed = [c.name for c in work.kept if c.id in left_out and c.paths & change.paths]
        rebase = f"git -C {quote(night.settings.worktree)} rebase --onto {quote(base)}"
        lines = [
            f"{change.name} conflicts with {base} in {some_of(paths)}. Nothing was changed.",
            f"It builds on {', '.join(needed)}, which {base} may lack." if needed else "",
            f"To resolve it: {rebase} {work.start[:10]}",
            f"To do without it: away drop {change.rows[0]}"
            if change.rows and not change.reverts
            else "",
        ]
        return RejectedError("\n".join(filter(None, lines)))

    def _hooks_for(self, change: Change) -> list[str]:
        """Return the hooks that have yet to see a change. The operator's own commits have been."""
        if not self._runs_hooks or not self._committer.hooks:
            return []
        is_ours = change.reverts or all(map(self._work.is_note, change.paths))
        due = {*COMMIT_HOOKS} if is_ours else set()
        for row_id in change.rows:
            record = self._night.state.rows.get(row_id)
            result = record.result if record else None
            has_run = result and result.hooks_ran and change.id == result.commit
            due |= {*result.hooks_skipped} if result and has_run else {*COMMIT_HOOKS}
        return [name for name in self._committer.hooks if name in due]

    def _after_hooks(self, change: Change, draft: Draft, parent: str, parents_tree: str) -> Draft:
        if not (hooks := self._hooks_for(change)):
            return draft
        try:
            left = self._committer.run_hooks(hooks, draft, parent)
        except HookRefusedError as refusal:
            said = visible("\n".join(str(refusal).splitlines()[-MAX_HOOK_LINES:]))
            name = change.name if change.rows else "the run folder"
            is_row = change.rows and not change.reverts
            lines = (
                f"the {' or '.join(hooks)} hook refuses {name}. Nothing was changed.",
                said,
                f'To have it mended: away redo {change.rows[0]} "…"' if is_row else "",
                "To go on without hooks and checks, add --no-verify.",
            )
            raise OperatorError("\n".join(filter(None, lines))) from None
        # A hook may have staged our links to the checkout's ignored files, with `git add -A`.
        own = self._repository.edits(parents_tree, draft.tree)
        links = {
            path: edit.old
            for path, edit in self._repository.edits(draft.tree, left.tree).items()
            if edit.new.mode == LINK_MODE and path not in own
        }
        return left._replace(tree=self._repository.edited(left.tree, links))
