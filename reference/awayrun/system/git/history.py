"""Reading commits, and undoing them."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from awayrun.system.git.disk import files
from awayrun.system.git.replay import Replayed, replay
from awayrun.system.git.repository import Commit, Repository


def diff(repository: Repository, commit: Commit, limit_bytes: int) -> str:
    patch = f"{repository.private}/patch"  # On disk, since it may be far larger than the limit.
    os.makedirs(repository.private, exist_ok=True)
    options = ("-p", "--find-renames", "--no-ext-diff", "--no-textconv", f"--output={patch}")
    trees = (_tree_before(repository, commit), commit.tree)
    repository.git.run("-c", "core.quotePath=false", "diff-tree", *options, *trees)
    text = files.read(patch, limit=limit_bytes) or b""
    files.remove(patch)
    return text.decode(errors="ignore")


def read(repository: Repository, commit: Commit, pattern: str) -> str | None:
    for line in repository.git.fields("ls-tree", "-r", "-z", commit.tree):
        header, _, path = line.partition("\t")
        _, kind, blob = header.split()
        if kind == "blob" and fnmatchcase(path, pattern):
            return repository.git.run("cat-file", "blob", blob).decode(errors="replace")
    return None


def subjects(repository: Repository, span: str, outside: Sequence[str]) -> list[tuple[str, str]]:
    """Id and subject of the commits that change anything outside these folders, oldest first."""
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %s")
    paths = (":/", *(f":(top,exclude,literal){folder}" for folder in outside))
    lines = repository.git.run("rev-list", *options, span, "--", *paths).splitlines()
    parts = (line.decode(errors="replace").partition(" ") for line in lines)
    return [(commit, subject) for commit, _, subject in parts]


def undo(repository: Repository, commits: Sequence[str], tip: str, spared_folder: str) -> Replayed:
    def distance(commit: Commit) -> int:
        return int(repository.git.text("rev-list", "--count", f"{commit.id}..{tip}"))

    undone = Replayed(repository.find(tip).tree)
    for commit in sorted(map(repository.find, commits), key=distance):
        before = _tree_before(repository, commit)
        undone = replay(repository, commit.tree, before, undone.tree, "markers", spared_folder)
        if undone.conflicts:
            break
    return undone


def _tree_before(repository: Repository, commit: Commit) -> str:
    return repository.find(commit.parent).tree if commit.parent else repository.empty_tree
