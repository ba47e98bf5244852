"""Files in a lane that neither a tree nor bootstrap put there."""

import os

from awayrun.system.git import disk
from awayrun.system.git.checkout import Checkout
from awayrun.system.git.disk import files
from awayrun.system.git.seal import Seal


class Strays:
    def __init__(self, lane: str, private: str, seal: Seal) -> None:
        self._lane = lane
        self._private = private
        self._aside = f"{private}/aside"
        self._seal = seal

    def clear_for_check(self, checkout: Checkout, tree: str, is_tracked: bool = False) -> None:
        """Leave `tree` in the checkout, and move all of them out."""
        had_link = False
        for extra in checkout.make_exact(tree, is_tracked):
            for path in list(self._seal.newer(checkout.prefix + extra)):
                source, target = f"{self._lane}/{path}", f"{self._aside}/{path}"
                had_link |= os.path.islink(source)
                disk.make_parents(self._private, f"aside/{path}")
                if disk.mode_of(target):  # The agent's is there, so an earlier check made this.
                    files.remove(source)
                else:
                    disk.move(source, target)
        if had_link:  # In a folder's place, it made that folder's files seem present.
            checkout.force(tree)

    def _bring_back(self) -> None:
        if disk.is_folder(self._aside):
            disk.move_into(self._aside, self._lane)
            files.remove(self._aside)

    def clear_for_agent(self, checkout: Checkout, tree: str) -> None:
        """Leave `tree` in the checkout, and remove those that would pass for work. Caches stay."""
        checkout.force(tree)
        self._bring_back()
        while True:
            paths = (checkout.prefix + path.rstrip("/") for path in checkout.untracked())
            hid_files = False
            for path in paths:
                if not self._seal.owner(path):
                    hid_files |= os.path.islink(f"{self._lane}/{path}")
                    hid_files |= path.endswith(".gitignore")
                    disk.remove_and_prune(self._lane, path, self._seal.folders)
            os.makedirs(checkout.folder, exist_ok=True)
            if not hid_files:
                return
            checkout.force(tree)

    def shelve_history(self, nested: str) -> None:
        """A nested repository's files are work. Its .git goes to `<scratch>/nested-git/<n>`."""
        git_dir = f"{nested}/.git"
        if disk.is_reachable(self._lane, git_dir) and disk.mode_of(f"{self._lane}/{git_dir}"):
            shelf = f"{os.path.dirname(os.path.dirname(self._lane))}/nested-git"
            target = f"{shelf}/{len(files.names(shelf)) + 1}/{git_dir}"
            os.makedirs(os.path.dirname(target))
            disk.move(f"{self._lane}/{git_dir}", target)
