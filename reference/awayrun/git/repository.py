"""Finds the operator's repository, and reads and writes its commits and trees."""

import os
import re
import shlex
import stat
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.git import disk, names
from awayrun.git.command import Git, decode, terminated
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
    """Where a checkout keeps its git data. It is read from files, which is faster than git."""

    git_dir: str  # This one is the checkout's own.
    common_dir: str  # All of the repository's worktrees share this one.

    def checked_out(self) -> str:
        head = line_of(f"{self.git_dir}/HEAD")
        if head == "ref: refs/heads/.invalid":  # The refs are in a reftable.
            git = Git(self.git_dir, {"GIT_DIR": self.git_dir})
            head = "ref: " + decode(git.attempt("symbolic-ref", "HEAD").output).strip()
        return head.partition("ref: refs/heads/")[2] or DETACHED


def locate(checkout: str) -> Location | None:
    """Return where the git data is, or None unless `checkout` is the top of a checkout."""
    git_dir = f"{checkout}/.git"
    if os.path.isfile(git_dir):
        git_dir = os.path.join(checkout, line_of(git_dir).removeprefix("gitdir: "))
    if not os.path.isfile(f"{git_dir}/HEAD"):
        return None
    common_dir = os.path.join(git_dir, line_of(f"{git_dir}/commondir"))
    return Location(os.path.realpath(git_dir), os.path.realpath(common_dir))


def worktree_refusal(worktree: str, branch: str) -> str | None:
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


OBJECT_ID = re.compile("[0-9a-f]{40,64}")
GITLINK_MODE = "160000"
TREE_PREFIX = "040000 tree "
LISTED_TREES_MAX = 4
REMEMBERED_TREES_MAX = 256
REMEMBERED_EDITS_MAX = 4
FILTER_COMMAND = re.compile(r"filter\..+\.(?:clean|smudge|process)")
FALLBACK_IDENTITY = {"user.name": "awayrun", "user.email": "awayrun@localhost"}
# Our indexes hold whole trees in one file, however the operator's checkouts are set up.
PRIVATE_INDEX_SETTINGS = (
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
)


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Edit(NamedTuple):
    old: TreeEntry
    new: TreeEntry


class Commit(NamedTuple):
    id: str
    tree: str
    parent: str = ""  # This is the first parent.


class Repository:
    def __init__(self, git_dir: str, private: str) -> None:
        """Open a repository. `private` is a folder of ours for indexes and drafts."""
        self.git_dir = git_dir
        self.private = private
        variables = {"GIT_DIR": git_dir, "GIT_INDEX_FILE": f"{private}/index"}
        self.git = Git(git_dir, variables, PRIVATE_INDEX_SETTINGS)
        self._commits: dict[str, Commit] = {}
        self.files_of = lru_cache(LISTED_TREES_MAX)(self._list_files)
        self._edits_between = lru_cache(REMEMBERED_EDITS_MAX)(self._list_edits)
        self.entries_of = lru_cache(REMEMBERED_TREES_MAX)(self._list_entries)

    def git_in(self, folder: str, index: str) -> Git:
        """Return git with this repository's objects and settings, working on another folder.

        That folder's own `.git` is never read.
        """
        variables = {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}
        return Git(folder, variables, PRIVATE_INDEX_SETTINGS + self.offline_settings)

    @property
    def offline_settings(self) -> tuple[str, ...]:
        """Settings for git in a folder of agents' files.

        LFS files are read from disk, and one that was never fetched stays a pointer.
        """
        path = self.git_dir.replace(os.sep, "/").lstrip("/")
        filters = (f"{key}={line}" for key, line in self.filters.items())
        return (f"lfs.url=file:///{path}", "lfs.skipDownloadErrors=true", *filters)

    @cached_property
    def filters(self) -> dict[str, str]:
        """The operator's filters, changed so that they start in the operator's own checkout.

        A filter may name a script of the project, and must not run an agent's version of it. In a
        sandbox, which hides the repository's settings, the filter starts where it is.
        """
        top = os.path.dirname(self.git_dir) if self.git_dir.endswith(f"{os.sep}.git") else None
        top = top or os.path.join(self.git_dir, self.config.get("core.worktree", ""))
        folder, settings = map(shlex.quote, (top, os.path.join(self.git_dir, "config")))
        start = (
            f"if [ -r {settings} ]; then cd {folder} || exit; export GIT_WORK_TREE={folder}; fi; "
        )
        return {
            # Git expands a % in a filter for one file, but not in one that serves many.
            key: (start if key.endswith(".process") else start.replace("%", "%%")) + line
            for key, line in self.config.items()
            if FILTER_COMMAND.fullmatch(key) and line
        }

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
        """Return what differs between two trees or commits, by path."""
        old, new = (self._commits[it].tree if it in self._commits else it for it in (before, after))
        if old == new:
            return {}
        if options or not (OBJECT_ID.fullmatch(old) and OBJECT_ID.fullmatch(new)):
            return self._list_edits(old, new, *options)
        # A lane goes back and forth between two trees, and one listing serves both ways.
        if old < new:
            return dict(self._edits_between(old, new))
        return {path: Edit(b, a) for path, (a, b) in self._edits_between(new, old).items()}

    def _list_edits(self, before: str, after: str, *options: str) -> dict[str, Edit]:
        plain = ("-r", "-z", "--no-renames", "--no-textconv", "--ignore-submodules=none")
        fields = self.git.fields("diff-tree", *plain, *options, before, after, "--")
        edits = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = header[1:].split()
            edits[path] = Edit(TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id))
        return edits

    def _list_files(self, tree: str) -> dict[str, TreeEntry]:
        """Return the files and links of a tree, by path."""
        entries = {}
        for line in self.git.fields("ls-tree", "-r", "-z", "--full-tree", tree):
            header, _, path = line.partition("\t")
            mode, kind, blob = header.split()
            if kind == "blob":
                entries[path] = TreeEntry(mode, blob)
        return entries

    def _list_entries(self, tree: str) -> Mapping[str, str]:
        """Return the mode, type and id of each of the tree's own entries, by name."""
        lines = self.git.fields("ls-tree", "-z", "--full-tree", tree) if tree else []
        return {name: entry for entry, _, name in (line.partition("\t") for line in lines)}

    def subtree(self, tree: str, names: Iterable[str]) -> str:
        """Return the tree that these folder names lead to, or "" if there is none."""
        for name in names:
            entry = self.entries_of(tree).get(name, "")
            tree = entry.removeprefix(TREE_PREFIX) if entry.startswith(TREE_PREFIX) else ""
        return tree

    def file_at(self, tree: str, path: str) -> TreeEntry | None:
        """Return a file or link of the tree. Only the folders on the way to it are read."""
        *folders, name = path.split("/")
        entry = self.entries_of(self.subtree(tree, folders)).get(name, "")
        mode, is_blob, blob = entry.partition(" blob ")
        return TreeEntry(mode, blob) if is_blob else None

    def store(self, content: bytes) -> str:
        return self.git.text("hash-object", "-w", "--stdin", stdin=content)

    def load_index(self, tree: str) -> str:
        """Load `tree` into the throwaway index that `self.git` uses, and return its path."""
        os.makedirs(self.private, exist_ok=True)
        files.remove(f"{self.private}/index.lock")
        self.git.run("read-tree", tree)
        return f"{self.private}/index"

    def edited(self, tree: str, entries: dict[str, TreeEntry]) -> str:
        if not entries:
            return tree
        self.load_index(tree)
        set_entries(self.git, entries.items())
        return self.git.text("write-tree")


def careful_git(folder: str) -> Git:
    """Return git for a worktree. If it is a night's, no filter runs a script that has landed."""
    found = locate(folder)
    if not found or not found.checked_out().startswith(names.BRANCH_PREFIX):
        return Git(folder)
    return Git(folder, settings=Repository(found.common_dir, found.git_dir).offline_settings)


def set_entries(git: Git, entries: Iterable[tuple[str, TreeEntry]]) -> None:
    """Write entries to the index. A file replaces a folder in its way, and the reverse."""
    lines = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries)
    git.run("update-index", "-z", "--index-info", stdin=terminated(lines))


def apply_edits(git: Git, edits: Mapping[str, Edit]) -> None:
    """Write only these files and their entries, where `read-tree` would visit every file."""
    for path, edit in edits.items():
        if not edit.new.exists and disk.has_file(git.folder, path):
            disk.remove_and_prune(git.folder, path)
    # Deletions go first, since a folder may take a file's place.
    entries = ((path, edit.new) for path, edit in edits.items())
    set_entries(git, sorted(entries, key=lambda entry: entry[1].exists))
    if written := [path for path, edit in edits.items() if edit.new.exists]:
        git.run("checkout-index", "-u", "-f", "-z", "--stdin", stdin=terminated(written))


def moves_a_submodule(edits: Mapping[str, Edit]) -> bool:
    return any(side.mode == GITLINK_MODE for edit in edits.values() for side in edit)


def update_entries(git: Git, present: list[str], gone: list[str]) -> None:
    """Bring these paths of the index into line with the files."""
    if gone:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
    if present:
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(present))


CRYPT_KEYS = "git-crypt/keys"
CRYPT_RULE = re.compile(r"^[ \t]*[^#\s].*[ \t]filter=(git-crypt\S*)", re.MULTILINE)


def copy_crypt_keys(source: str, target: str) -> None:
    """Copy git-crypt's keys from one git folder to another, since it looks only in its own."""
    for name in files.names(f"{source}/{CRYPT_KEYS}"):
        disk.make_parents(target, f"{CRYPT_KEYS}/")
        os.chmod(f"{target}/{CRYPT_KEYS}", stat.S_IRWXU)
        disk.put(target, f"{CRYPT_KEYS}/{name}", files.read(f"{source}/{CRYPT_KEYS}/{name}") or b"")


def require_working_filters(worktree: str) -> None:
    """Raise an error unless files that change in this checkout can be committed safely."""
    git = Git(worktree)
    settings = dict(each.partition("\n")[::2] for each in git.fields("config", "--list", "-z"))
    plain = ("-h", "--no-color", "--no-line-number", "--no-column")
    rules = git.attempt("grep", *plain, "filter=", "--", ":(glob)**/.gitattributes")
    for name in CRYPT_RULE.findall(decode(rules.output)):
        if f"filter.{name}.clean" not in settings:
            raise OperatorError(
                "git-crypt is locked in this repository, so agents could not read its secret files,"
                " and new ones would be committed as plain text. Run `git-crypt unlock`. To work"
                f" without the key all the same, run `git config filter.{name}.clean cat`"
            )
    for key in settings:
        # Checking out has tried each filter in one direction. One file tries it in the other.
        if required := re.fullmatch(r"filter\.([\w-]+)\.required", key):
            listed = git.fields("ls-files", "-z", "--", f":(attr:filter={required[1]})")
            if path := next((each for each in listed if os.path.isfile(f"{worktree}/{each}")), ""):
                git.run("hash-object", "--", path)
