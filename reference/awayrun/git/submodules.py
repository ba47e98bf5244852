"""Submodules in a lane: filled from the operator's own copies, with no network."""

import os
import zlib
from collections.abc import Sequence

from awayrun.git.checkout import Checkout
from awayrun.git.command import encode
from awayrun.git.location import locate
from awayrun.git.repository import Entry, Repository

UNLANDABLE_SUFFIX = ".cannot-land.patch"
UNLANDABLE_HEADING = "Changes inside a submodule cannot land"
UNLANDABLE_NOTE = """\
{heading}: {path} is another repository.
To go on without them, leave the submodule as it is and delete this file.
To make them yourself, run `git apply` on this file in the submodule.

"""


class Submodules:
    def __init__(self, top: Checkout, operators_checkouts: Sequence[str]) -> None:
        self._top = top
        self._operators_checkouts = operators_checkouts
        self._opened: dict[tuple[str, str], tuple[Checkout, str]] = {}

    def of(self, parent: Checkout) -> list[tuple[Checkout, str]]:
        """Each with its commit. That is empty if the operator does not have it either."""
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


def as_patch_file(top: Repository, inner: Checkout, before: str, after: str) -> dict[str, Entry]:
    """Changes inside a submodule as a file, so that they are kept with the work."""
    path = inner.prefix.rstrip("/")
    plain = ("--binary", "--no-ext-diff", "--no-textconv")
    patch = inner.repository.git.run("diff-tree", "-p", *plain, before, after)
    blob = top.store(encode(UNLANDABLE_NOTE.format(heading=UNLANDABLE_HEADING, path=path)) + patch)
    # At the top, since a tree cannot hold a path inside a submodule.
    return {path.replace("/", "-") + UNLANDABLE_SUFFIX: Entry("100644", blob)}
