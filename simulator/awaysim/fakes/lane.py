"""The files of one fake lane."""

from awaysim.fakes.trees import Commit, Tree, edited, is_ignored


class MemoryLane:
    def __init__(self, commit: Commit, run_folder: str) -> None:
        self.base = commit
        self._run_folder = run_folder
        self._tree = self.visible(commit.tree)  # What `reset` last put in the lane.
        self.files = dict(self._tree)
        self.sealed = False
        # For each path that bootstrap wrote: what the tree had, and what bootstrap left.
        self.bootstrapped: dict[str, tuple[str | None, str | None]] = {}
        self.first_setup: dict[str, str] = {}  # These are the first set-up's untracked files.
        self.altered: list[str] = []
        self.last_snapshot = ""
        self.aside: dict[str, str] = {}
        # While a check has the lane, its files are not work: this is.
        self.staged_work: str | None = None

    def visible(self, tree: Tree) -> Tree:
        """Return the tree as a lane holds it, which is without the run folder."""
        return {path: text for path, text in tree.items() if not path.startswith(self._run_folder)}

    def ignored(self) -> dict[str, str]:
        if not (rules := self.files.get(".gitignore")):
            return {}
        return {
            path: self.files[path]
            for path in self.files.keys() - self.base.tree.keys() - self.bootstrapped.keys()
            if is_ignored(path, rules)
        }

    def altered_setup(self) -> list[str]:
        return sorted(
            path
            for path, (before, after) in self.bootstrapped.items()
            if before is None and path not in self.base.tree and self.files.get(path) != after
        )

    def reset(self, tree: Tree, keeps_setup: bool = False) -> None:
        made = {
            path: self.files.get(path) if keeps_setup and before is None else after
            for path, (before, after) in self.bootstrapped.items()
            if tree.get(path) == before
        }
        self._tree = tree = self.visible(tree)
        self.files.clear()
        self.files.update(edited(tree, made) if made else tree)

    def seal_again(self) -> None:
        patches = {path: edit for path, edit in self.bootstrapped.items() if edit[0] is not None}
        made = {path: (None, text) for path, text in self.files.items() if path not in self._tree}
        self.bootstrapped = {**patches, **made}
        self.reset(self._tree)

    def reset_setup(self) -> None:
        tracked = {path: text for path, text in self.files.items() if path in self._tree}
        self.files.clear()
        self.files.update(self.first_setup | tracked)

    def is_bootstraps(self, path: str) -> bool:
        if path not in self.bootstrapped:
            return False
        before, after = self.bootstrapped[path]
        tracked = self.base.tree.get(path)
        return tracked == before and (before is None or self.files.get(path) == after)
