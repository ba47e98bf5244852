"""Files that git does not track but every lane needs, such as `.env` and `CLAUDE.local.md`.

Arming saves them once under the scratch folder, so later edits in the checkout change no night.
"""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from awayrun.errors import OperatorError
from awayrun.git import disk
from awayrun.git.checkout import Checkout
from awayrun.git.command import Git, decode, terminated
from awayrun.git.disk import files

INCLUDE_FILE = ".worktreeinclude"
INSTRUCTION_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
DEPENDENCY_FOLDERS = frozenset({"node_modules", ".venv"})
# Each lane holds all of them, and each file is looked at twice for every row.
FILES_MAX = 10_000
MEGABYTES_MAX = 1_000


def saved_folder(scratch: str) -> str:
    return f"{scratch}/copies"


def find_copies(checkout: str, paths: Sequence[str]) -> list[str]:
    """Return the files to copy into lanes, as sorted paths from the top of the checkout.

    `paths` come from `--copy`. Each is absolute, or relative to the top of the checkout.
    """
    tracked = set(Git(checkout).fields("ls-files", "-z", "--recurse-submodules"))
    sources = [
        *((f"--copy {path}", _named(checkout, path, tracked)) for path in paths),
        *((INCLUDE_FILE, _files_at(checkout, path)) for path in _included(checkout)),
        ("CLAUDE.md", _instructions(checkout, tracked)),
    ]
    found: set[str] = set()
    size = 0
    for source, listed in sources:
        for path in listed:
            if path in tracked or path in found:
                continue
            found.add(path)
            size += os.path.getsize(f"{checkout}/{path}")
            if len(found) > FILES_MAX or size > MEGABYTES_MAX * 1_000_000:
                raise OperatorError(
                    f"{source}: with {path}, the files to copy into each lane pass the limit of"
                    f" {FILES_MAX:,} files or {MEGABYTES_MAX:,} MB. Name fewer files, and let"
                    " the set-up command make the rest"
                )
    return sorted(found)


def save_copies(checkout: str, paths: Sequence[str], scratch: str) -> list[str]:
    """Save the files that `find_copies` lists where only this user can read them, and list them."""
    found, folder = find_copies(checkout, paths), saved_folder(scratch)
    files.remove(folder)
    if found:
        os.makedirs(folder, mode=stat.S_IRWXU)
    for path in found:
        try:
            disk.make_parents(folder, path)
            shutil.copy2(f"{checkout}/{path}", f"{folder}/{path}")
        except OSError as error:
            files.remove(folder)
            raise OperatorError(f"it cannot be copied into lanes: {error.strerror}", path) from None
    return found


def _named(checkout: str, given: str, tracked: set[str]) -> Iterator[str]:
    """Yield the untracked files that one `--copy` names."""
    path = _inside(checkout, given)
    if path is None:
        raise OperatorError(f"--copy {given}: it is not inside the checkout, {checkout}")
    if ".git" in path.split("/"):
        raise OperatorError(f"--copy {given}: git's own files cannot be copied")
    if not os.path.exists(f"{checkout}/{path}"):
        raise OperatorError(f"--copy {given}: there is no such file or folder in {checkout}")
    is_tracked, has_untracked = not tracked.isdisjoint([path, *disk.parents(path)]), False
    for each in () if is_tracked else _files_at(checkout, path):
        if tracked.isdisjoint([each, *disk.parents(each)]):
            has_untracked = True
            yield each
        else:
            is_tracked = True
    if not has_untracked:
        cause = "git tracks it, so every lane has it already" if is_tracked else "it holds no file"
        raise OperatorError(f"--copy {given}: {cause}")


def _inside(checkout: str, given: str) -> str | None:
    """Return the path from the top of the checkout, or None if it is not below the top."""
    full = os.path.abspath(os.path.join(checkout, given))
    # The checkout may have been reached through a link, and the path may be a link itself.
    resolved = os.path.join(os.path.realpath(os.path.dirname(full)), os.path.basename(full))
    for top, path in ((os.path.abspath(checkout), full), (os.path.realpath(checkout), resolved)):
        if path.startswith(top + os.sep):
            return path.removeprefix(top + os.sep).replace(os.sep, "/")
    return None


def _included(checkout: str) -> list[str]:
    """Return the ignored paths that `.worktreeinclude` matches.

    As in Claude Code, a folder that is ignored as a whole is searched only if a pattern starts
    with one of the names in its path. So `.env` does not match `node_modules/x/.env`.
    """
    rules, git = os.path.abspath(f"{checkout}/{INCLUDE_FILE}"), Git(checkout)
    if not os.path.isfile(rules):
        return []
    listed = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={rules}")
    matched = [path for path in listed if not path.endswith("/")]  # The rest are repositories.
    asked = {f"./{each}" for path in matched for each in (*disk.parents(path), path)}
    answer = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=terminated(asked))
    ignored = {path.removeprefix("./") for path in decode(answer.output).split("\0")}
    first_names = [
        line.strip().lstrip("/").removeprefix("**/").partition("/")[0]
        for line in decode(files.read(rules) or b"").removeprefix("\ufeff").splitlines()
        if not line.startswith(("#", "!"))
    ]

    def is_searched(path: str) -> bool:
        folder = next((parent for parent in disk.parents(path) if parent in ignored), None)
        return folder is None or any(
            fnmatchcase(name, first) for name in folder.split("/") for first in first_names
        )

    return [path for path in matched if path in ignored and is_searched(path)]


def _instructions(checkout: str, tracked: set[str]) -> Iterator[str]:
    """Yield Claude Code's instruction files from every folder that holds tracked files."""
    folders = {"", *(f"{parent}/" for path in tracked for parent in disk.parents(path))}
    for folder in folders:
        if DEPENDENCY_FOLDERS.isdisjoint(folder.split("/")):
            for path in (folder + name for name in INSTRUCTION_FILES):
                if os.path.isfile(f"{checkout}/{path}") and tracked.isdisjoint(disk.parents(path)):
                    yield path


def _files_at(checkout: str, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the regular files at or below `path`. Links are followed, but not round a loop."""
    full = f"{checkout}/{path}"
    if os.path.isfile(full):
        yield path
    elif os.path.isdir(full) and (real := os.path.realpath(full)) not in above:
        try:
            names = sorted(set(os.listdir(full)) - {".git"})
        except OSError as error:
            raise OperatorError(f"it cannot be copied into lanes: {error.strerror}", path) from None
        for name in names:
            yield from _files_at(checkout, f"{path}/{name}", (*above, real))


class LaneCopies:
    """Keeps the saved files in one lane."""

    def __init__(self, saved: str, top: Checkout) -> None:
        self._saved = saved
        self._top = top
        self._set_up = f"{top.private}/copies"  # This holds the copies that the set-up changed.
        entries = (each for name in files.names(saved) for each in disk.walk(saved, name))
        self.paths = frozenset(entry for entry in entries if not entry.endswith("/"))
        self.folders = frozenset(parent for path in self.paths for parent in disk.parents(path))
        # This is how each file looked when it was written. After a restart all are written again.
        self._written: dict[str, tuple[int, ...]] = {}

    def restore(self) -> None:
        """Write each copy that is missing or changed, unless a tracked file is in its way."""
        changed, lane = self._changed(), self._top.folder
        if not changed:
            return
        tracked = set(self._top.git.fields("ls-files", "-z"))
        tracked_folders = {parent for path in tracked for parent in disk.parents(path)}
        for path in changed:
            # A tracked parent that is a folder is a submodule.
            parents = (each for each in disk.parents(path) if each in tracked)
            if path in tracked or path in tracked_folders:
                continue
            if all(map(self._top.has_folder, parents)):
                source = self._set_up if disk.has_file(self._set_up, path) else self._saved
                _copy(source, lane, path)
                self._written[path] = _fingerprint(f"{lane}/{path}")

    def keep_changes(self) -> None:
        """Keep what set-up did to the copies, such as migrating a database, for this lane."""
        lane = self._top.folder
        for path in self._changed():
            if disk.is_reachable(lane, path) and stat.S_ISREG(disk.mode_of(f"{lane}/{path}")):
                os.makedirs(self._set_up, mode=stat.S_IRWXU, exist_ok=True)
                _copy(lane, self._set_up, path)

    def _changed(self) -> list[str]:
        lane = self._top.folder
        lost = tuple(f"{each}/" for each in self.folders if not disk.is_folder(f"{lane}/{each}"))
        return [
            path
            for path in self.paths
            if path.startswith(lost) or self._written.get(path) != _fingerprint(f"{lane}/{path}")
        ]


def _fingerprint(path: str) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _copy(source: str, target: str, path: str) -> None:
    """Copy `path` from one folder to another, replacing any link that is in the way."""
    disk.make_parents(target, path)
    files.remove(f"{target}/{path}")
    with open(f"{source}/{path}", "rb") as old, open(f"{target}/{path}", "xb") as new:
        shutil.copyfileobj(old, new)
    shutil.copystat(f"{source}/{path}", f"{target}/{path}")
