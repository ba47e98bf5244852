"""The operator's branches, as arming and the morning's commands need them."""

import os
import re
import shlex
from contextlib import suppress

from awayrun.errors import OperatorError, WorkspaceError
from awayrun.git import names
from awayrun.git.command import Git, encode
from awayrun.git.repository import Repository, copy_crypt_keys, locate, require_working_filters
from awayrun.git.trees import Merged, merge_trees
from awayrun.system.files import SystemFiles
from awayrun.text.shell import quote

OLDEST_GIT = (2, 33)


class Branches:
    def __init__(self, checkout: str) -> None:
        self.checkout = checkout
        self.git = Git(checkout)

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

    def has_path(self, branch: str, path: str) -> bool:
        return not self.git.attempt("cat-file", "-e", f"refs/heads/{branch}:{path}").code

    def is_merged(self, branch: str, into: str) -> bool:
        heads = f"refs/heads/{branch}", f"refs/heads/{into}"
        return not self.git.attempt("merge-base", "--is-ancestor", *heads).code

    def own_commits(self, branch: str) -> int:
        """Count the commits of a night's branch that none of the operator's branches has."""
        others = ("--not", f"--exclude={names.BRANCH_PREFIX}*", "--branches")
        return int(self.git.text("rev-list", "--count", f"refs/heads/{branch}", *others))

    def differences(self, branch: str, into: str) -> list[str]:
        """Return the paths that `branch` has changed since its merge base with `into`."""
        span = f"refs/heads/{into}...refs/heads/{branch}"
        return self.git.fields("diff", "--name-only", "--no-renames", "-z", span, "--")

    def built_on(self, commits: list[str], branch: str) -> set[str]:
        """Return the branch's later commits that change a file which these commits changed."""
        listing = ("diff-tree", "--stdin", "-r", "--name-only", "--no-commit-id", "-z")
        changed = self.git.text(*listing, stdin=encode("\n".join([*commits, ""]))).split("\0")
        # The query goes on stdin, since there may be more paths than a command line holds.
        query = [f"{commits[0]}..refs/heads/{branch}", "--", *filter(None, changed), ""]
        later = self.git.text(
            "--literal-pathspecs", "rev-list", "--stdin", stdin=encode("\n".join(query))
        )
        return set(later.split())

    def uncommitted(self, folder: str) -> list[str]:
        status = ("--no-optional-locks", "status", "--porcelain", "--no-renames", "-z")
        return [entry[3:] for entry in Git(folder).fields(*status)]

    def add_worktree(self, path: str, branch: str, start: str) -> None:
        """Make the night's branch and worktree. If its files cannot be made, neither is left.

        The worktree is never sparse, or git would take the run folder out of it. In a partial
        clone this also fetches every file that lanes need, while the operator is there.
        """
        whole = ("core.sparseCheckout=false", "index.sparse=false")
        adding = ("worktree", "add", "--no-checkout", "--no-track", "-b", branch)
        self.git._replace(settings=whole).run(*adding, path, f"refs/heads/{start}")
        try:
            if found := locate(path):
                copy_crypt_keys(found.common_dir, found.git_dir)
            Git(path, settings=whole).run("reset", "--hard", "--quiet")
            require_working_filters(path)
        except (OperatorError, WorkspaceError, OSError) as error:
            self.remove_night(path, branch, "")
            raise OperatorError(
                f"{start} cannot be checked out for the night, so nothing is armed: {error}"
            ) from error

    def remove_night(self, worktree: str, branch: str, scratch: str) -> None:
        """Remove a night's worktree, branch and scratch folder. Any may be gone already."""
        remove = self.git.run if os.path.isdir(worktree) else self.git.attempt
        remove("worktree", "remove", "--force", worktree)
        if self.refs(f"refs/heads/{branch}"):
            self.git.run("branch", "-D", branch)
        if scratch:
            SystemFiles().remove(scratch)
        with suppress(OSError):
            os.rmdir(os.path.dirname(worktree))

    def merge(self, branch: str, into: str, run_folder: str, keep: bool, private: str) -> None:
        """Merge a night's branch outside any checkout, so that a conflict changes nothing."""
        git_dir = self.git.text("rev-parse", "--path-format=absolute", "--git-common-dir")
        repository = Repository(git_dir, private)
        ours, theirs = (repository.find(f"refs/heads/{name}") for name in (into, branch))
        base = repository.find(repository.git.text("merge-base", ours.id, theirs.id))
        result = theirs.id
        if base.id != ours.id or not keep:
            merged = merge_trees(
                repository, base.tree, theirs.tree, ours.tree, "markers", run_folder
            )
            if merged.conflicts:
                raise OperatorError(
                    f"{branch} conflicts with {into} in {', '.join(merged.conflicts)}. Nothing was"
                    f" changed; resolve it with `git merge {branch}`, or `away drop` the row"
                )
            if keep:
                merged = _with_folder(repository, merged, theirs.tree, run_folder)
            result = repository.commit(merged.tree, ours.id, f"Merge {branch}", theirs.id)
        self._fast_forward(into, ours.id, result)

    def _fast_forward(self, branch: str, old: str, new: str) -> None:
        ref = f"refs/heads/{branch}"
        folder = self.git.text("for-each-ref", "--format=%(worktreepath)", ref)
        if not folder:
            self.git.run("update-ref", "-m", "away merge", ref, new, old)
            return
        careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
        answer = Git(folder).attempt("merge", *careful, new)
        if answer.code:
            raise WorkspaceError(f"nothing was changed in {folder}. Git says:\n{answer.complaint}")


def _target_of(git: Git, symbolic_ref: str) -> str:
    return os.fsdecode(git.attempt("symbolic-ref", "--quiet", symbolic_ref).output).strip()


def _with_folder(repository: Repository, merged: Merged, source: str, folder: str) -> Merged:
    edits = repository.edits(merged.tree, source)
    entries = {path: edit.new for path, edit in edits.items() if path.startswith(folder)}
    return Merged(repository.edited(merged.tree, entries))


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
