"""Files in a lane that neither a tree nor bootstrap put there."""

import os
from itertools import islice

from awayrun.git import disk
from awayrun.git.checkout import Checkout, is_cache
from awayrun.git.disk import files
from awayrun.git.seal import Seal

# A file that was committed against its line-ending rule differs however often it is written.
PASSES_MAX = 6
LISTED_MAX = 500


class Strays:
    def __init__(self, lane: str, private: str, seal: Seal) -> None:
        self._lane = lane
        self._private = private
        self._aside = f"{private}/aside"
        self._seal = seal

    def clear_for_check(self, checkout: Checkout, tree: str) -> None:
        """Leave `tree` in the checkout, and set all strays aside."""
        checkout.head_for(tree)
        self._clear(checkout, tree, for_check=True)

    def clear_for_agent(self, checkout: Checkout, tree: str) -> None:
        """Leave `tree` in the checkout, with only the strays that are ignored, such as caches."""
        checkout.head_for(tree)
        if disk.is_folder(self._aside):
            # Where set-up has since made the same path, its version is the one that stays.
            for path in self._seal.made:
                if disk.is_reachable(self._aside, path):
                    files.remove(f"{self._aside}/{path}")
            disk.move_into(self._aside, self._lane)
            files.remove(self._aside)
        self._clear(checkout, tree, for_check=False)

    def list_aside(self) -> list[str]:
        entries = (
            each for name in files.names(self._aside) for each in disk.walk(self._aside, name)
        )
        listed = islice(entries, LISTED_MAX)
        return [path for path in listed if not path.endswith("/") and not is_cache(path)]

    def shelve_history(self, nested: str) -> None:
        """A nested repository's files are work. Its .git goes to `<scratch>/nested-git/<n>`."""
        git_dir = f"{nested}/.git"
        if disk.is_reachable(self._lane, git_dir) and disk.mode_of(f"{self._lane}/{git_dir}"):
            shelf = f"{os.path.dirname(os.path.dirname(self._lane))}/nested-git"
            target = f"{shelf}/{len(files.names(shelf)) + 1}/{git_dir}"
            os.makedirs(os.path.dirname(target))
            disk.move(f"{self._lane}/{git_dir}", target)

    def _clear(self, checkout: Checkout, tree: str, for_check: bool) -> None:
        # These spare git a walk through a large folder of set-up's that nothing ignores.
        excludes = b"" if checkout.prefix else self._seal.excludes
        for _ in range(PASSES_MAX):
            differs, untracked = checkout.differences(for_check, excludes)
            strays = [new for path in untracked for new in self._seal.newer(checkout.prefix + path)]
            for path in strays:
                # A link in a folder's place hides missing files, and a .gitignore other strays.
                differs |= os.path.islink(f"{self._lane}/{path}") or path.endswith(".gitignore")
                if for_check:
                    self._set_aside(path)
                else:
                    disk.remove_and_prune(self._lane, path, self._seal.folders)
            os.makedirs(checkout.folder, exist_ok=True)  # An empty submodule may have been pruned.
            if not differs:
                return
            checkout.force(tree)

    def _set_aside(self, path: str) -> None:
        disk.make_parents(self._private, f"aside/{path}")
        if disk.mode_of(f"{self._aside}/{path}"):  # That is the agent's; a check made this.
            files.remove(f"{self._lane}/{path}")
        else:
            disk.move(f"{self._lane}/{path}", f"{self._aside}/{path}")
