"""The in-memory workspace, joined to the machine: its disk, its faults and its kills."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from awayrun.config.settings import Settings
from awayrun.errors import WorkspaceError
from awayrun.ports import Candidate, LandResult, Workspace
from awaysim.fakes.machine import Life, Machine
from awaysim.fakes.trees import Edits
from awaysim.fakes.workspace import MemoryWorkspace

# The calls of the port that write.
OPERATIONS = frozenset(
    {"recover", "create_lane", "seal_lane", "start", "snapshot", "keep", "stage", "check_out"}
    | {"reset_setup", "seal_lane_again", "amend", "land", "revert", "commit_records"}
)


class Repository(MemoryWorkspace):
    """The run's worktree is on the disk too, where the watchdog reads and writes it."""

    def __init__(
        self, machine: Machine, settings: Settings, branch: str, files: Mapping[str, str]
    ) -> None:
        super().__init__(settings.worktree, settings.run_dir, settings.scratch, branch, files)
        self._machine = machine
        self._disk = machine.disk
        self._mirror(files)
        for path, text in files.items():
            if not path.startswith(self._run_folder):
                self._disk.write(f"{self.main_checkout}/{path}", text.encode())

    def port(self, life: Life) -> Workspace:
        return cast(Workspace, _Port(self, life))

    def parent(self, commit: str) -> str:
        return self._find(commit).parent

    def files_at(self, folder: str) -> Mapping[str, str]:
        """Return the files that a process in this folder sees."""
        if folder in self._lanes:
            return self.lane_files(folder)
        return self.worktree_files() if folder == self._worktree else {}

    def edit_at(self, folder: str, path: str, text: str | None) -> None:
        if folder == self._worktree:
            self.edit_worktree({path: text})
        elif folder in self._lanes and text is None:
            self.lane_files(folder).pop(path, None)
        elif folder in self._lanes and text is not None:
            self.lane_files(folder)[path] = text

    def edit_worktree(self, edits: Edits) -> None:
        super().edit_worktree(edits)
        self._mirror(edits)

    def delete_worktree(self) -> None:
        super().delete_worktree()
        self._disk.remove(self._worktree)

    def create_lane(self, lane: int, commit: str) -> None:
        super().create_lane(lane, commit)
        self._disk.make_folder(self.lane_path(lane))

    def land(self, candidate: Candidate) -> LandResult:
        tip = self.tip()
        landing = super().land(candidate)
        if self.tip() != tip:
            tree = self.tree(candidate.commit)
            self._mirror({path: tree.get(path) for _, path in candidate.changes})
            self._machine.hooks.landed(candidate)
        return landing

    def commit_records(self, paths: Sequence[str], message: str) -> None:
        for path in (self._run_folder.rstrip("/"), *paths):
            place = f"{self._worktree}/{path}"
            texts = {f"{path}/{rest}": text for rest, text in self._disk.texts_under(place).items()}
            if place in self._disk.files:
                texts[path] = self._disk.read(place).decode(errors="replace")
            super().edit_worktree(texts)
        super().commit_records(paths, message)

    def _mirror(self, edits: Edits) -> None:
        for path, text in edits.items():
            if text is None:
                self._disk.remove(f"{self._worktree}/{path}")
            else:
                self._disk.write(f"{self._worktree}/{path}", text.encode())


class _Port:
    """One process's view of the repository, through which its calls are counted."""

    def __init__(self, repository: Repository, life: Life) -> None:
        self._repository = repository
        self._life = life

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._repository, name)
        vars(self)[name] = found = self._operation(name, found) if name in OPERATIONS else found
        return found

    def _operation(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        life, disk = self._life, self._life.machine.disk

        def call(*arguments: Any, **named: Any) -> Any:
            life.operate()
            if not disk.free_bytes and name != "recover":
                raise WorkspaceError(f"git could not {name}: No space left on device")
            return method(*arguments, **named)

        return call
