"""The files of a lane or of one of its submodules, and the `.git` that agents see there.

Agents can write all of it, so we read it only through the operator's repository and an index of our
own. `git add` and `git status` are avoided, because they start git in nested repositories, which
would run whatever those repositories' settings name.
"""

import os
import re
import stat
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from awayrun.git import disk
from awayrun.git.command import Git, encode
from awayrun.git.disk import files
from awayrun.git.repository import (
    GITLINK_MODE,
    Repository,
    TreeEntry,
    apply_edits,
    copy_crypt_keys,
    locate,
    moves_a_submodule,
    set_entries,
    update_entries,
)

GITLINK_MODE_BYTES = int(GITLINK_MODE, 8).to_bytes(4, "big")
EXCLUDES_MAX_BYTES = 1 << 22
# Merely running tests leaves these, so they are no work, unless the repository's rules say so.
CACHES = ("__pycache__/", ".pytest_cache/", ".hypothesis/", ".coverage", ".DS_Store")
CACHE_RULES = "".join(f"{name}\n" for name in CACHES).encode()


class Captured(NamedTuple):
    tree: str
    nested: list[str]  # The files of these nested repositories were taken as ordinary ones.


class Checkout:
    def __init__(self, repository: Repository, folder: str, private: str, prefix: str = "") -> None:
        self.repository = repository
        self.folder = folder
        self.private = private
        self.prefix = prefix  # This is empty for the lane itself, or a submodule's path and "/".
        self.index = f"{private}/index"
        self.git = repository.git_in(folder, self.index)
        self._draft = f"{private}/draft-index"
        self._excludes = f"{private}/excludes"
        self._indexed = ""  # These two are the trees in the index and in its draft, if known.
        self._captured = ""
        self._submodules: dict[str, str] | None = None

    def track(self, tree: str, *options: str) -> None:
        """Make the index `tree`."""
        os.makedirs(self.private, exist_ok=True)
        self._indexed, self._captured, self._submodules = "", "", None
        self.git.run("read-tree", "--reset", *options, tree)
        self._indexed = tree

    def track_captured(self) -> None:
        """Make the index the tree that `capture` last returned, without running git."""
        os.replace(self._draft, self.index)
        self._indexed, self._captured, self._submodules = self._captured, "", None

    def force(self, tree: str) -> None:
        """Make the index and the tracked files `tree`. Other files stay unless in the way."""
        self.track(tree, "-u")

    def undo_edits(self) -> None:
        """Make the tracked files what the index says again."""
        self.force(self._indexed or self.git.text("write-tree"))

    def head_for(self, tree: str) -> None:
        """Make the index `tree` in the cheapest way. The files may still differ from it."""
        if tree == self._captured:
            self.track_captured()
        elif tree != self._indexed:
            self._switch_to(tree)

    def _switch_to(self, tree: str) -> None:
        edits = self.repository.edits(self._indexed, tree) if self._indexed else {}
        if not edits or moves_a_submodule(edits):
            self.force(tree)
            return
        self._indexed, self._captured = "", ""
        apply_edits(self.git, edits)
        self._indexed = tree

    def differences(self, with_ignored: bool, excludes: bytes = b"") -> tuple[bool, list[str]]:
        """Return whether any tracked file differs from the index, and the untracked paths.

        With `with_ignored`, those are the outermost untracked paths, including empty folders.
        Otherwise they are the files that neither git nor the rules in `excludes` ignore.
        """
        which = ["--directory" if with_ignored else "--exclude-standard"]
        if excludes and not with_ignored:
            disk.put(self.private, "excludes", excludes)
            which.append(f"--exclude-from={self._excludes}")
        touched, untracked = _scan(self.git, *which)
        return not all(map(self._is_submodule, touched)), untracked

    def submodules(self) -> dict[str, str]:
        """Return the commit of each submodule, by path."""
        if self._submodules is None:
            self._submodules = {}
            # An index spells modes in binary, so most repositories need no process for this.
            if GITLINK_MODE_BYTES in (files.read(self.index) or b""):
                for line in self.git.fields("ls-files", "-z", "--stage"):
                    if line.startswith(GITLINK_MODE):
                        self._submodules[line.partition("\t")[2]] = line.split()[1]
        return self._submodules

    def capture(
        self, indexed: str, is_work: Callable[[str, bool], bool], excludes: bytes
    ) -> Captured:
        """Store the files as a tree. `indexed` is the tree that the index holds.

        `is_work` is asked about each change, with its path in the lane and whether it is tracked.
        """
        self._captured = ""
        disk.put(self.private, "excludes", CACHE_RULES + excludes)
        disk.copy_index(self.index, self._draft)
        git = self.git.with_index(self._draft)
        # Later lists win, so the agent's excludes cannot undo the operator's.
        rules = (f"--exclude-from={self._excludes}", "--exclude-standard")
        opened: set[str] = set()
        while True:
            touched, untracked = _scan(git, *rules)
            is_tracked = dict.fromkeys(untracked, False) | dict.fromkeys(touched, True)
            paths = [
                path
                for path, tracked in is_tracked.items()
                if is_work(self.prefix + path, tracked) and not self._is_submodule(path)
            ]
            nested = [path for path in paths if path not in opened and self._is_repository(path)]
            if not nested:
                break
            # Git looks inside a nested repository only if the index has a path there. This one
            # has no file, so it goes again with the deletions.
            entry = TreeEntry("100644", indexed)
            set_entries(git, ((f"{path}/.away-opened", entry) for path in nested))
            opened.update(nested)
        present = dict.fromkeys(path for path in paths if disk.has_file(self.folder, path))
        update_entries(git, list(present), [path for path in paths if path not in present])
        self._captured = git.text("write-tree") if paths else self._indexed
        return Captured(self._captured if paths else indexed, sorted(opened))

    def read_rules(self, path: str) -> bytes:
        """Return a file of ignore rules, or nothing unless it is a regular file."""
        full = f"{self.folder}/{path}"
        if disk.is_reachable(self.folder, path) and stat.S_ISREG(disk.mode_of(full)):
            return (files.read(full, limit=EXCLUDES_MAX_BYTES) or b"") + b"\n"
        return b""

    def has_folder(self, path: str) -> bool:
        return disk.is_reachable(self.folder, f"{path}/")

    def _is_submodule(self, path: str) -> bool:
        return self.has_folder(path) and path in self.submodules()

    def _is_repository(self, path: str) -> bool:
        return self.has_folder(path) and bool(disk.mode_of(f"{self.folder}/{path}/.git"))


def _scan(git: Git, *options: str) -> tuple[list[str], list[str]]:
    """Return the tracked files that were touched, and the untracked paths that `options` select."""
    # Unlike `ls-files --modified`, this uses all cores. `dirty` keeps git out of submodules.
    comparing = ("diff-files", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty")
    touched, untracked = git.fields_of_both(comparing, ("ls-files", "-z", "--others", *options))
    return touched, [path.rstrip("/") for path in untracked]


def is_cache(path: str) -> bool:
    return any(name.rstrip("/") in path.split("/") for name in CACHES)


def rule_for(path: str) -> bytes:
    """Return an ignore rule for this one path. A line break can only be matched by a wildcard."""
    escaped = "".join(f"\\{char}" if char in "\\*?[ " else char for char in path)
    return encode("/" + escaped.replace("\n", "?").replace("\r", "?") + "\n")


# These make files and commits look as they do to the operator. Remotes and logins are left out.
SHARED_SETTINGS = re.compile(
    r"(user|author|committer)\.(name|email)|filter\..+|extensions\.objectformat|core\.(attributes"
    r"file|autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|symlinks)"
    r"|diff\.git-crypt.*\.textconv"
)
OWN_SETTINGS = {
    "core.repositoryformatversion": "1",
    "core.bare": "false",
    "core.longpaths": "true",
    "commit.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.active": ".",
}
# An agent that was interrupted comes back for its stash and its own branches.
KEPT = {
    ".git": {"HEAD", "config", "index", "info", "lfs", "logs", "modules", "objects", "refs"},
    ".git/refs": {"heads", "stash"},
}


def write_git_folder(
    checkout: Checkout,
    commit: str,
    branch: str,
    excludes: bytes = b"",
    replacements: Mapping[str, str] | None = None,
) -> None:
    """Write the checkout's own `.git` afresh, as a shared clone with no remotes.

    HEAD is at `commit`, and on `branch` unless that is empty. The lane's git reads each object in
    `replacements` as the one that it maps to.
    """
    replaced = "".join(f"{new} refs/replace/{old}\n" for old, new in (replacements or {}).items())
    folder, source = checkout.folder, checkout.repository.git_dir
    disk.make_parents(folder, ".git/refs/heads/")
    for parent, kept in KEPT.items():
        for name in set(os.listdir(f"{folder}/{parent}")) - kept:
            files.remove(f"{folder}/{parent}/{name}")
    contents = {
        "HEAD": encode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"),
        "config": _config(checkout.repository.config | checkout.repository.filters),
        "info/attributes": files.read(f"{source}/info/attributes") or b"",
        "objects/info/alternates": encode(f"{source}/objects\n".replace(os.sep, "/")),
        "packed-refs": _operators_refs(checkout) + encode(replaced),
    }
    if shallow := files.read(f"{source}/shallow"):
        contents["shallow"] = shallow
    if branch:
        contents[f"refs/heads/{branch}"] = encode(f"{commit}\n")
    for path, content in contents.items():
        disk.put(folder, f".git/{path}", content)
    write_excludes(checkout, excludes)
    copy_crypt_keys(source, f"{folder}/.git")
    files.remove(f"{folder}/.git/refs/heads/{branch}.lock")
    disk.copy_index(checkout.index, f"{folder}/.git/index")


def write_excludes(checkout: Checkout, excludes: bytes) -> None:
    """Make the lane's git ignore caches, what the operator's git ignores, and `excludes`."""
    operators = files.read(f"{checkout.repository.git_dir}/info/exclude") or b""
    disk.put(checkout.folder, ".git/info/exclude", CACHE_RULES + operators + b"\n" + excludes)


def _operators_refs(checkout: Checkout) -> bytes:
    """Return the operator's branches and tags as they were when the lane was made.

    Builds take their version from tags, and agents compare their work with the main branch.
    """
    saved = f"{checkout.private}/refs"
    refs = files.read(saved)
    if refs is None:
        listing = ("--format=%(objectname) %(refname)", "refs/heads", "refs/tags")
        refs = checkout.repository.git.run("for-each-ref", *listing)
        files.write(saved, refs)
    return refs


def _config(operators: dict[str, str]) -> bytes:
    shared = {key: value for key, value in operators.items() if SHARED_SETTINGS.fullmatch(key)}
    if "core.usereplacerefs" in operators:
        # Before git 2.42 this setting breaks `git push`, so it only overrides the operator's own.
        shared["core.usereplacerefs"] = "true"
    lines = []
    for key, value in (shared | OWN_SETTINGS).items():
        heading, _, name = key.rpartition(".")
        section, _, subsection = heading.partition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return encode("\n".join(lines) + "\n")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


UNLANDABLE_SUFFIX = ".cannot-land.patch"
UNLANDABLE_HEADING = "Changes inside a submodule cannot land"
UNLANDABLE_NOTE = """\
{heading}: {path} is another repository.
To go on without them, leave the submodule as it is and delete this file.
To make them yourself, run `git apply` on this file in the submodule.

"""


class Submodules:
    """Opens a lane's submodules from the operator's own copies, with no network."""

    def __init__(self, top: Checkout, operators_checkouts: Sequence[str]) -> None:
        self._top = top
        self._operators_checkouts = operators_checkouts
        self._opened: dict[tuple[str, str], tuple[Checkout, str]] = {}

    def of(self, parent: Checkout) -> list[tuple[Checkout, str]]:
        """Return each submodule with its commit, or with "" if the operator lacks that commit."""
        return [
            self._open(parent.prefix + path, commit)
            for path, commit in parent.submodules().items()
            if parent.has_folder(path)
        ]

    def _open(self, path: str, commit: str) -> tuple[Checkout, str]:
        if (path, commit) not in self._opened:
            private = f"{self._top.private}/submodule-{zlib.crc32(encode(path)):08x}"
            os.makedirs(private, exist_ok=True)
            found = self._find(path, commit, private)
            repository = found or self._top.repository
            checkout = Checkout(repository, f"{self._top.folder}/{path}", private, f"{path}/")
            self._opened[path, commit] = checkout, commit if found else ""
        return self._opened[path, commit]

    def _find(self, path: str, commit: str, private: str) -> Repository | None:
        locations = (locate(f"{checkout}/{path}") for checkout in self._operators_checkouts)
        git_dirs = [location.common_dir for location in locations if location]
        git_dirs.append(f"{self._top.repository.git_dir}/modules/{path}")
        for git_dir in filter(os.path.isdir, git_dirs):
            repository = Repository(git_dir, f"{private}/drafts")
            if not repository.git.attempt("cat-file", "-e", commit).code:
                return repository
        return None


def as_patch_file(
    top: Repository, inner: Checkout, before: str, after: str
) -> dict[str, TreeEntry]:
    """Return the changes inside a submodule as a patch file, which is kept with the work."""
    path = inner.prefix.rstrip("/")
    plain = ("--binary", "--no-ext-diff", "--no-textconv")
    patch = inner.repository.git.run("diff-tree", "-p", *plain, before, after)
    blob = top.store(encode(UNLANDABLE_NOTE.format(heading=UNLANDABLE_HEADING, path=path)) + patch)
    # The file goes at the top, since a tree cannot hold a path inside a submodule.
    return {path.replace("/", "-") + UNLANDABLE_SUFFIX: TreeEntry("100644", blob)}
