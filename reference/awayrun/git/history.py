"""Reading commits, and undoing them."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from awayrun.git.disk import files
from awayrun.git.replay import Replayed, replay
from awayrun.git.repository import Commit, Repository

CHUNK_BYTES = 1 << 16
DIFF_OPTIONS = (
    *("--stdin", "--always", "--root", "--diff-merges=first-parent"),
    *("-p", "--find-renames", "--no-ext-diff", "--no-textconv"),
)


def diffs(repository: Repository, commits: Sequence[str], limit_bytes: int) -> dict[str, str]:
    """By full commit id, each cut at the limit. A commit that git does not have is left out."""
    draft = f"{repository.private}/patch"  # On disk, since it may be far larger than the limit.
    os.makedirs(repository.private, exist_ok=True)
    # Git heads each patch with the commit's id, and no line of a patch is a bare id.
    patches = {f"{commit}\n".encode(): bytearray() for commit in commits}
    arguments = ("-c", "core.quotePath=false", "diff-tree", *DIFF_OPTIONS, f"--output={draft}")
    found, patch = {}, bytearray()
    try:
        repository.git.run(*arguments, stdin=b"".join(patches))
        with open(draft, "rb") as file:
            while line := file.readline(CHUNK_BYTES):
                if line in patches:
                    found[line.decode().strip()] = patch = patches[line]
                else:
                    patch += line[: limit_bytes - len(patch)]
    finally:
        files.remove(draft)
    return {commit: patch.decode(errors="ignore") for commit, patch in found.items()}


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
