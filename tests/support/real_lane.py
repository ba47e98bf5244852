"""A real repository with one sealed lane, for tests of the git workspace."""

from pathlib import Path

from awayrun.git.workspace import GitWorkspace
from support import repos

LINES = "".join(f"line {number}\n" for number in range(20))
TREE = {".gitignore": "*.log\n", "a.txt": LINES, "b.txt": "b\n", "src/b.txt": "b\n"}


class RealLane:
    def __init__(self, repo: repos.Repo, bootstrap=lambda lane: None):
        self.repo = repo
        self.restart()
        self.lane = Path(self.port.lane_path(1))
        self.port.create_lane(1, self.port.tip())
        bootstrap(self.lane)
        self.port.seal_lane(1)
        self.port.start(1)

    def restart(self) -> GitWorkspace:
        """As a new watchdog would."""
        self.port = GitWorkspace(*map(str, self.repo[1:4]))
        self.port.recover()
        return self.port

    def stage(self, edits: repos.Edits | None = None, message="Row"):
        repos.write(self.lane, edits or {})
        return self.port.stage(1, self.port.snapshot(1), message)

    def land(self, edits: repos.Edits | None = None, message="Row") -> dict[str, str]:
        """The status of each path that landed."""
        candidate = self.stage(edits, message)
        assert (candidate.conflicts, self.port.land(candidate).result) == ((), "landed")
        self.port.start(1)
        return {path: status for status, path in candidate.changes}

    def operators_status(self) -> list[str]:
        return repos.git(self.repo.worktree, "status", "--porcelain", "-uall").splitlines()
