"""A workspace that gives git's recorded answers."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from awayrun.core.config.settings import Settings
from awayrun.core.journal.events import Event
from awayrun.errors import WorkspaceError
from awayrun.ports.workspace import Candidate, Change, Landing
from awayrun.system.git import names
from awaysim.fakes.disk import Disk

ANSWERS = (
    "candidate",
    "has_landed",
    "landing",
    "git_failed",
    "commits",
    "wave_step",
    "changed_paths",
)


class RecordedWorkspace:
    """`upcoming` gives the next recorded decision, once the time that git took has passed."""

    def __init__(
        self, settings: Settings, start: Event, disk: Disk, upcoming: Callable[[], Event]
    ) -> None:
        self.branch: str = start["branch"]
        self.main_checkout = f"{settings.worktree}-main"
        self.answers: dict[str, deque[Any]] = defaultdict(deque)
        self.refused: str | None = None
        self.damaged: set[int] = set()
        self._tip: str = start["base"]
        self._lanes: set[int] = set()
        self._scratch = settings.scratch
        self._disk = disk
        self._upcoming = upcoming

    def refusal(self) -> str | None:
        return self.refused

    def recover(self) -> None:
        """What it mended shows in the answers that follow."""

    def tip(self) -> str:
        self._tip = str(self._upcoming().get("tip", self._tip))
        return self._tip

    def has_landed(self, commit: str) -> bool:
        return bool(self._answer("has_landed", False))

    def changed_paths(self, before: str, after: str) -> list[str]:
        return [] if before == after else list(self._answer("changed_paths", ()))

    def lane_path(self, lane: int) -> str:
        return f"{self._scratch}/lanes/{lane}"

    def has_lane(self, lane: int) -> bool:
        return lane in self._lanes

    def is_damaged(self, lane: int) -> bool:
        return lane in self.damaged

    def create_lane(self, lane: int, commit: str) -> None:
        self.damaged.discard(lane)
        self._disk.make_folder(self.lane_path(lane))

    def seal_lane(self, lane: int) -> None:
        self.create_lane(lane, "")
        self._lanes.add(lane)

    def seal_lane_again(self, lane: int) -> None:
        self.damaged.discard(lane)

    def start(self, lane: int, work: str = "") -> tuple[str, ...]:
        self._fail_as_recorded()
        return tuple(self._upcoming().get("conflicts", ()))

    def snapshot(self, lane: int) -> str:
        ended = self._upcoming()
        if "problem" in ended:
            raise WorkspaceError(ended["problem"])
        return str(ended.get("work", ""))

    def keep(self, name: str, work: str) -> str:
        return names.kept_ref(self.branch, name)

    def stage(self, lane: int, work: str, message: str) -> Candidate:
        if not self.answers["candidate"]:
            self._fail_as_recorded()
        return self.revert((), message)

    def check_out(self, lane: int, commit: str) -> None:
        self._fail_as_recorded()

    def set_aside(self, lane: int) -> list[str]:
        return []

    def land(self, candidate: Candidate) -> Landing:
        if not self.answers["landing"]:
            self._fail_as_recorded()
        result, overlap = self._answer("landing", ("landed", ()))
        return Landing(result, tuple(overlap))

    def diff(self, commit: str, limit_bytes: int) -> str:
        return ""

    def read(self, commit: str, pattern: str) -> str | None:
        step = self._answer("wave_step", 0)
        return f"## Resume\n\nnext: step {step}\n" if step else None

    def commits_since(self, commit: str) -> list[tuple[str, str]]:
        return [(id, subject) for id, subject in self._answer("commits", ())]

    def revert(self, commits: Sequence[str], message: str) -> Candidate:
        commit, base, changes, conflicts = self._answer("candidate", (self._tip, self._tip, (), ()))
        return Candidate(commit, base, tuple(map(Change._make, changes)), tuple(conflicts))

    def commit_records(self, paths: Sequence[str], message: str) -> None:
        """No decision depends on it."""

    def _answer(self, what: str, usual: Any) -> Any:
        return self.answers[what].popleft() if self.answers[what] else usual

    def _fail_as_recorded(self) -> None:
        if problem := self._answer("git_failed", ""):
            raise WorkspaceError(problem)
