"""Commits, trees and refs in the operator's repository. Nothing here touches a checkout."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from awayrun.git.command import Git, terminated
from awayrun.git.disk import files
from awayrun.git.location import line_of

OBJECT_ID = re.compile("[0-9a-f]{40,64}")
GITLINK_MODE = "160000"
FALLBACK_IDENTITY = {"user.name": "awayrun", "user.email": "awayrun@localhost"}
# Our indexes hold whole trees in one file, however the operator's checkouts are set up.
PRIVATE_INDEX_SETTINGS = (
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
)


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Edit(NamedTuple):
    old: Entry
    new: Entry


class Commit(NamedTuple):
    id: str
    tree: str
    parent: str = ""  # The first.


class Repository:
    def __init__(self, git_dir: str, private: str) -> None:
        """`private` is a folder of ours for indexes and drafts."""
        self.git_dir = git_dir
        self.private = private
        variables = {"GIT_DIR": git_dir, "GIT_INDEX_FILE": f"{private}/index"}
        self.git = Git(git_dir, variables, PRIVATE_INDEX_SETTINGS)
        self._commits: dict[str, Commit] = {}

    def git_in(self, folder: str, index: str) -> Git:
        """This repository's objects and settings, over a folder whose own .git is not read."""
        variables = {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}
        return Git(folder, variables, PRIVATE_INDEX_SETTINGS + self.offline_settings)

    @property
    def offline_settings(self) -> tuple[str, ...]:
        """Large files come from the disk. One that was never fetched stays a pointer."""
        path = self.git_dir.replace(os.sep, "/").lstrip("/")
        return (f"lfs.url=file:///{path}", "lfs.skipDownloadErrors=true")

    @cached_property
    def config(self) -> dict[str, str]:
        # The settings that we pass ourselves are in scope "command".
        fields = self.git.fields("config", "--list", "--show-scope", "-z")
        config = dict(FALLBACK_IDENTITY)
        for scope, setting in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = setting.partition("\n")
            if scope != "command" and (value or key not in FALLBACK_IDENTITY):
                config[key] = value if has_value else "true"
        return config

    @cached_property
    def empty_tree(self) -> str:
        return self.git.text("mktree")

    def tip(self, branch: str) -> str:
        loose = line_of(f"{self.git_dir}/refs/heads/{branch}")
        return loose if OBJECT_ID.fullmatch(loose) else self.find(f"refs/heads/{branch}").id

    def find(self, revision: str) -> Commit:
        if revision in self._commits:
            return self._commits[revision]
        options = ("-1", "--no-commit-header", "--format=%H %T %P", "--end-of-options")
        commit = Commit(*self.git.text("rev-list", *options, revision, "--").split()[:3])
        self._commits[commit.id] = commit
        return commit

    def is_ancestor(self, commit: str, of: str) -> bool:
        return commit == of or not self.git.attempt("merge-base", "--is-ancestor", commit, of).code

    def commit(self, tree: str, parent: str, message: str, merged: str = "") -> str:
        git = self.git._replace(
            settings=tuple(f"{key}={self.config[key]}" for key in FALLBACK_IDENTITY)
        )
        text = f"{message.rstrip()}\n".replace("\0", "").encode(errors="replace")
        parents = ("-p", parent, *(("-p", merged) if merged else ()))
        made = git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=text)
        self._commits[made] = Commit(made, tree, parent)
        return made

    def edits(self, before: str, after: str, *options: str) -> dict[str, Edit]:
        """What differs between two trees or commits, by path."""
        if before == after:
            return {}
        plain = ("-r", "-z", "--no-renames", "--no-textconv", "--ignore-submodules=none")
        fields = self.git.fields("diff-tree", *plain, *options, before, after, "--")
        edits = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = header[1:].split()
            edits[path] = Edit(Entry(old_mode, old_id), Entry(new_mode, new_id))
        return edits

    def store(self, content: bytes) -> str:
        return self.git.text("hash-object", "-w", "--stdin", stdin=content)

    def load_index(self, tree: str) -> str:
        """A throwaway index that holds `tree`. It is the one that `self.git` uses."""
        os.makedirs(self.private, exist_ok=True)
        files.remove(f"{self.private}/index.lock")
        self.git.run("read-tree", tree)
        return f"{self.private}/index"

    def edited(self, tree: str, entries: dict[str, Entry]) -> str:
        if not entries:
            return tree
        self.load_index(tree)
        set_entries(self.git, entries.items())
        return self.git.text("write-tree")


def set_entries(git: Git, entries: Iterable[tuple[str, Entry]]) -> None:
    """A file replaces a folder in its way, and the other way round."""
    lines = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries)
    git.run("update-index", "-z", "--index-info", stdin=terminated(lines))


def update_entries(git: Git, present: list[str], gone: list[str]) -> None:
    """Bring these paths of the index into line with the files."""
    if gone:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
    if present:
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(present))
