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
