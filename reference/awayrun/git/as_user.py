"""Runs git as the operator would at their terminal: with their hooks, keys and passwords.

Only commands that the operator typed come here. The night itself uses `command.Git`.
"""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from awayrun.errors import WorkspaceError
from awayrun.git import disk
from awayrun.git.branches import WHOLE, Branches
from awayrun.git.command import Answer, Git, decode, encode
from awayrun.git.disk import files
from awayrun.git.lane_hooks import active_hooks
from awayrun.git.picking import Author
from awayrun.git.repository import FALLBACK_IDENTITY, Repository

# A hook or an alias that started us may have set these, and they would point git elsewhere.
PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def run_as_user(
    folder: str, *command: str, stdin: bytes = b"", variables: Mapping[str, str] = {}
) -> Answer:
    """Run a program that may ask for a password on the terminal."""
    inherited = {name: value for name, value in os.environ.items() if name not in PLACE_VARIABLES}
    done = subprocess.run(
        command, cwd=folder, env={**inherited, **variables}, input=stdin, capture_output=True
    )
    return Answer(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())


class Draft(NamedTuple):
    """A commit that is yet to be made."""

    tree: str
    message: str
    author: Author


class HookRefusedError(Exception):
    """A hook refused a commit. The message is what it printed."""


class Committer:
    def __init__(self, checkout: str, repository: Repository) -> None:
        self._checkout, self._repository = checkout, repository
        self._worktree = f"{repository.private}/hooks-worktree"

    def commit(self, draft: Draft, parent: str) -> str:
        """Make a commit, which is signed if the operator signs theirs."""
        signing = ("--gpg-sign",) if self._signs else ()
        answer = self._git(self._checkout, draft, "commit-tree", *signing, "-p", parent, draft.tree)
        if answer.code:
            verb = "sign" if signing else "make"
            raise WorkspaceError(
                f"git cannot {verb} the commit, so nothing was changed: {answer.complaint}"
            )
        return decode(answer.output).strip()

    @cached_property
    def hooks(self) -> dict[str, str]:
        """Return the path of each commit hook that the operator's checkout has, by its name."""
        folder = self._ask("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        return {name: f"{folder}/{name}" for name in active_hooks(folder)}

    @contextmanager
    def hooks_worktree(self, commit: str) -> Iterator[None]:
        """Make the temporary worktree that `run_hooks` needs, so that no hook edits the checkout.

        It links to the checkout's ignored files, since hooks use such things as `node_modules`.
        """
        branches, folder = Branches(self._checkout), self._worktree
        self.remove_hooks_worktree()
        try:
            branches.add_detached_worktree(folder, commit)
            ignored = ("--others", "--ignored", "--exclude-standard", "--directory")
            for entry in branches.git.fields("ls-files", "-z", *ignored):
                path = entry.rstrip("/")
                if disk.is_reachable(folder, path) and not disk.mode_of(f"{folder}/{path}"):
                    _link(f"{self._checkout}/{path}", f"{folder}/{path}")
            yield
        finally:
            self.remove_hooks_worktree()

    def remove_hooks_worktree(self) -> None:
        """Remove the temporary worktree, which a killed command may have left too."""
        if os.path.exists(self._worktree):
            files.remove(self._worktree)
            Git(self._checkout).attempt("worktree", "remove", "--force", "--force", self._worktree)

    def run_hooks(self, names: Collection[str], draft: Draft, parent: str) -> Draft:
        """Have `git commit` run these hooks alone, and return the draft as they leave it."""
        folder, relays = self._worktree, f"{self._repository.private}/hooks"
        files.remove(relays)
        for name in names:
            relay = f'#!/bin/sh\nexec {shlex.quote(self.hooks[name])} "$@"\n'
            files.write(f"{relays}/{name}", encode(relay))
            os.chmod(f"{relays}/{name}", 0o700)
        git = Git(folder, settings=WHOLE + self._repository.offline_settings)
        git.run("update-ref", "--no-deref", "HEAD", parent)
        git.run("read-tree", "--reset", "-u", draft.tree)
        options = ("--quiet", "--no-gpg-sign", "--allow-empty", "--cleanup=whitespace", "--file=-")
        settings = ("-c", f"core.hooksPath={relays}", "-c", "maintenance.auto=false")
        answer = self._git(folder, draft, *settings, "commit", *options)
        if answer.code:
            raise HookRefusedError(f"{decode(answer.output)}{answer.complaint}".strip())
        made = git.text("rev-list", "-1", "--no-commit-header", "--format=%T %B", "HEAD", "--")
        tree, _, message = made.partition(" ")
        return draft._replace(tree=tree, message=message)

    @cached_property
    def _signs(self) -> bool:
        return self._ask("config", "--type=bool", "commit.gpgSign") == "true"

    def _ask(self, *arguments: str) -> str:
        return decode(run_as_user(self._checkout, "git", *arguments).output).rstrip("\n")

    def _git(self, folder: str, draft: Draft, *arguments: str) -> Answer:
        config = self._repository.config
        settings = [
            f"{key}={name}" for key, name in FALLBACK_IDENTITY.items() if config[key] == name
        ]
        options = [
            part for each in (*settings, "i18n.commitEncoding=UTF-8") for part in ("-c", each)
        ]
        author = {f"GIT_AUTHOR_{k.upper()}": v for k, v in draft.author._asdict().items() if v}
        message = encode(f"{draft.message.rstrip()}\n")
        return run_as_user(folder, "git", *options, *arguments, stdin=message, variables=author)


def _link(target: str, path: str) -> None:
    # Windows lets only some users make links, and most hooks need none.
    with suppress(OSError):
        os.symlink(target, path, target_is_directory=os.path.isdir(target))
