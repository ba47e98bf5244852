"""Finishing the files of a landing that was cut short."""

import os
import stat

from awayrun.git import disk
from awayrun.git.command import Git, encode, terminated
from awayrun.git.disk import files
from awayrun.git.repository import GITLINK_MODE, Edit, Repository


def finish_files(
    git: Git, repository: Repository, base: str, commit: str, edits: dict[str, Edit]
) -> None:
    """Each file is old, absent, or new in whole or part. Any other is the operator's, and stays.

    `git` works in the run's worktree, on an index that has the new entries.
    """
    root, copies = git.folder, f"{repository.private}/copies"
    old = [path for path, edit in edits.items() if edit.old.exists]
    new = [path for path, edit in edits.items() if edit.new.exists]
    files.remove(copies)
    for folder, tree, paths in ((f"{copies}/old", base, old), (f"{copies}/new", commit, new)):
        os.makedirs(folder)
        copying = repository.git_in(folder, repository.load_index(tree))
        copying.run("checkout-index", "-z", "--stdin", stdin=terminated(paths))
    for path, edit in edits.items():
        if edit.old.mode == GITLINK_MODE or (found := _content(root, path)) is None:
            continue
        wanted = _content(f"{copies}/new", path)
        if found == _content(f"{copies}/old", path) or (wanted and wanted.startswith(found)):
            disk.remove_and_prune(root, path)
    absent = [path for path in new if _is_free(root, path)]
    git.run("checkout-index", "-u", "-f", "-z", "--stdin", stdin=terminated(absent))
    files.remove(copies)


def _content(root: str, path: str) -> bytes | None:
    if not disk.has_file(root, path):
        return None
    full = f"{root}/{path}"
    return encode(os.readlink(full)) if stat.S_ISLNK(disk.mode_of(full)) else files.read(full)


def _is_free(root: str, path: str) -> bool:
    """No file is at `path`, below it, or in the place of one of its folders."""
    if any(disk.has_file(root, parent) for parent in disk.parents(path)):
        return False
    return not disk.mode_of(f"{root}/{path}") or all(
        each.endswith("/") for each in disk.walk(root, path)
    )
