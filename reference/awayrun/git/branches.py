"""The operator's branches, as arming and the morning's commands need them."""

import os
import re
import shlex
from contextlib import suppress
from functools import cached_property

from awayrun.errors import OperatorError, WorkspaceError
from awayrun.git import names
from awayrun.git.command import Git
from awayrun.git.repository import (
    OPERATIONS,
    Location,
    Repository,
    careful_git,
    copy_crypt_keys,
    line_of,
    locate,
    require_working_filters,
)
from awayrun.system.files import SystemFiles
from awayrun.text.shell import quote

OLDEST_GIT = (2, 33)
# With these settings git makes every file, even in a repository whose checkout is sparse.
WHOLE = ("core.sparseCheckout=false", "index.sparse=false")
# While a rebase or a bisection has HEAD detached, these files name the branches that it will move
# or go back to.
BRANCH_NOTES = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisection",
}


class Branches:
    def __init__(self, checkout: str) -> None:
        self.checkout = checkout
        self.git = Git(checkout)

    @cached_property
    def git_folder(self) -> str:
        """Return the git folder that all of the repository's working trees share."""
        if found := locate(self.checkout):
            return found.common_dir
        return self.git.text("rev-parse", "--path-format=absolute", "--git-common-dir")

    def require_recent_git(self) -> None:
        printed = self.git.text("version")
        if tuple(map(int, re.findall(r"\d+", printed)[:2])) < OLDEST_GIT:
            raise OperatorError(
                "{} is too old; install {}.{} or later".format(printed, *OLDEST_GIT)
            )

    def refs(self, prefix: str) -> list[str]:
        return self.git.text("for-each-ref", "--format=%(refname)", prefix).splitlines()

    def bases(self, *filters: str) -> list[str]:
        """Return the local branches, without the nights' own. `filters` are for-each-ref's."""
        listed = self.git.text(
            "for-each-ref", "--format=%(refname:lstrip=2)", *filters, "refs/heads"
        )
        return [name for name in listed.splitlines() if not name.startswith(names.BRANCH_PREFIX)]

    def base_problem(self, name: str) -> str:
        """Say why a night cannot start from this branch or merge into it. Empty if it can."""
        local = self.bases()
        if name in local:
            return ""
        if name.startswith(names.BRANCH_PREFIX):
            return f"{name} is a night's own branch; name one of yours with --base"
        for ref in self.refs("refs/remotes"):
            remote = ref.removeprefix("refs/remotes/")
            if name in (remote, short := remote.partition("/")[2]) and short != "HEAD":
                making = (
                    ""
                    if short in local
                    else f"run `git branch {quote(short)} {quote(remote)}` and "
                )
                return f"{name} is not a local branch; {making}give --base {quote(short)}"
        return f"there is no branch {name}; name another with --base"

    def checked_out(self, folder: str) -> str:
        """Return the branch that this working tree is on. Empty if its HEAD is detached."""
        return _target_of(Git(folder), "HEAD").removeprefix("refs/heads/")

    def holds_head_of(self, folder: str, branch: str) -> bool:
        question = ("merge-base", "--is-ancestor", "HEAD", f"refs/heads/{branch}")
        return not Git(folder).attempt(*question).code

    def behind_upstream(self, branch: str) -> tuple[str, int]:
        """Return the branch's upstream, and how many of its fetched commits the branch lacks."""
        ref = f"refs/heads/{branch}"
        upstream = self.git.text("for-each-ref", "--format=%(upstream)", ref)
        if not upstream or not self.refs(upstream):
            return "", 0
        count = self.git.text("rev-list", "--count", f"{ref}..{upstream}", "--")
        return upstream.split("/", 2)[-1], int(count)

    def renamed_to(self, old: str) -> str:
        """Return the branch that once had this name, if the reflogs show exactly one."""
        entry = f"--grep-reflog=Branch: renamed refs/heads/{old} to "
        search = ("log", "--walk-reflogs", "--fixed-strings", entry, "--format=%gD", "--branches")
        lines = os.fsdecode(self.git.attempt(*search).output).splitlines()
        found = {line.rpartition("@{")[0].removeprefix("refs/heads/") for line in lines}
        return found.pop() if len(found) == 1 and found <= set(self.bases()) else ""

    def default(self) -> str:
        """Return the remote's default branch, or else a usual name, or else the current branch."""
        local = self.bases()
        remote = _target_of(self.git, "refs/remotes/origin/HEAD").removeprefix(
            "refs/remotes/origin/"
        )
        for name in (remote, "main", "master", "trunk", self.checked_out(self.checkout)):
            if name in local:
                return name
        if local:
            raise OperatorError("it is not clear which branch is meant; name one with --base")
        raise OperatorError("there is no branch to start from; make a first commit", self.checkout)

    def has_path(self, revision: str, path: str) -> bool:
        return not self.git.attempt("cat-file", "-e", f"{revision}:{path}").code

    def own_commits(self, branch: str) -> int:
        """Count the commits of a night's branch that none of the operator's branches has."""
        others = ("--not", f"--exclude={names.BRANCH_PREFIX}*", "--branches")
        return int(self.git.text("rev-list", "--count", f"refs/heads/{branch}", *others))

    def uncommitted(self, folder: str) -> list[str]:
        status = ("--no-optional-locks", "status", "--porcelain", "--no-renames", "-z")
        return [
            entry[3:] for entry in careful_git(folder).fields(*status, "--untracked-files=normal")
        ]

    def add_worktree(self, path: str, branch: str, start: str, commit: str = "") -> None:
        """Make the night's branch and worktree. If its files cannot be made, neither is left.

        It is cut from the branch `start`, unless a `commit` is given.
        The worktree is never sparse, or git would take the run folder out of it. In a partial
        clone this also fetches every file that lanes need, while the operator is there.
        """
        self._add_empty_worktree(path, "--no-track", "-b", branch, commit or f"refs/heads/{start}")
        try:
            _fill(path)
            require_working_filters(path)
        except (OperatorError, WorkspaceError, OSError) as error:
            self.remove_night(path, branch, "")
            raise OperatorError(
                f"{start} cannot be checked out for the night, so nothing is armed: {error}"
            ) from error

    def add_detached_worktree(self, path: str, commit: str) -> None:
        self._add_empty_worktree(path, "--force", "--detach", commit)
        _fill(path)

    def _add_empty_worktree(self, path: str, *words: str) -> None:
        *options, start = words
        adding = ("worktree", "add", "--no-checkout", *options)
        self.git._replace(settings=WHOLE).run(*adding, path, start)

    def remove_night(self, worktree: str, branch: str, scratch: str) -> None:
        """Remove a night's worktree, branch and scratch folder. Any may be gone already."""
        remove = self.git.run if os.path.isdir(worktree) else self.git.attempt
        remove("worktree", "remove", "--force", worktree)
        if self.refs(f"refs/heads/{branch}"):
            self.git.run("branch", "-D", branch)
        for ref in self.refs(names.lane_refs(branch)):
            self.git.run("update-ref", "-d", ref)
        if scratch:
            SystemFiles().remove(scratch)
        with suppress(OSError):
            os.rmdir(os.path.dirname(worktree))

    def worktree_on(self, branch: str) -> str:
        """Return the working tree that has this branch checked out, or ""."""
        folder = self.git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        return folder if os.path.isdir(folder) else ""

    def require_idle(self, branch: str) -> None:
        """Refuse if the operator is in the middle of a rebase or the like on this branch."""
        common = self.git_folder
        linked = (
            f"{common}/worktrees/{name}" for name in SystemFiles().names(f"{common}/worktrees")
        )
        for git_dir in (common, *linked):
            operations = [
                operation
                for note, operation in BRANCH_NOTES.items()
                if {branch, f"refs/heads/{branch}"} & {*line_of(f"{git_dir}/{note}").split()}
            ]
            if Location(git_dir, common).checked_out() == branch:
                operations.append(operation_in(git_dir))
            if operation := next(filter(None, operations), ""):
                raise OperatorError(
                    f"{branch} has a {operation} in progress. Nothing was changed; finish or abort"
                    " that first"
                )

    def fast_forward(self, branch: str, old: str, new: str) -> None:
        """Move a branch from `old` to `new`, with the files of the working tree that has it."""
        self.require_idle(branch)
        ref = f"refs/heads/{branch}"
        if self.git.text("rev-parse", ref) != old:
            raise OperatorError(f"{branch} has moved meanwhile. Nothing was changed; merge again")
        if not (folder := self.worktree_on(branch)):
            self.git.run("update-ref", "-m", "away merge", ref, new, old)
            return
        careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
        git = Git(folder, {"GIT_REFLOG_ACTION": "away merge"})
        # Git prints nothing, so that it can finish even if we are interrupted.
        answer = git.attempt("merge", "--quiet", "--no-verify-signatures", *careful, new)
        if answer.code:
            raise WorkspaceError(f"nothing was changed in {folder}. Git says:\n{answer.complaint}")


def operation_in(git_dir: str) -> str:
    """Return the operation that a working tree is in the middle of, such as "rebase", or ""."""
    markers = OPERATIONS | {"sequencer": "cherry-pick or revert"}
    return next((each for name, each in markers.items() if os.path.exists(f"{git_dir}/{name}")), "")


def _fill(worktree: str) -> None:
    if found := locate(worktree):
        copy_crypt_keys(found.common_dir, found.git_dir)
    filters = Repository(found.common_dir, found.git_dir).filters if found else {}
    settings = (*WHOLE, *(f"{key}={line}" for key, line in filters.items()))
    Git(worktree, settings=settings).run("reset", "--hard", "--quiet")


def _target_of(git: Git, symbolic_ref: str) -> str:
    return os.fsdecode(git.attempt("symbolic-ref", "--quiet", symbolic_ref).output).strip()


def missing_history(checkout: str, revision: str = "HEAD") -> str:
    """Return a sentence for the plan if a lane will lack history behind `revision`, else ""."""
    git = Git(checkout)
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    remote = _promisor(git)
    if remote and git.run("rev-list", "--objects", "--quiet", "--missing=print", revision, "--"):
        deepen = "`git fetch --unshallow` and then " if is_shallow else ""
        return (
            "This is a partial clone, so `git log -p` and `git blame` will fail in a lane. To mend"
            f" that, run {deepen}`git fetch --refetch --no-filter {shlex.quote(remote)}`, which"
            " needs git 2.36 or later."
        )
    if is_shallow:
        return (
            "This is a shallow clone, so `git log -p` and `git blame` will show only the newest"
            " history in a lane. To mend that, run `git fetch --unshallow`."
        )
    return ""


def _promisor(git: Git) -> str:
    """Return the remote that a partial clone fetches its missing objects from, or ""."""
    for setting in git.fields("config", "--list", "-z"):
        key, _, value = setting.partition("\n")
        if key == "extensions.partialclone":
            return value
        if key.startswith("remote.") and key.endswith(".promisor") and value != "false":
            return key.removeprefix("remote.").removesuffix(".promisor")
    return ""
