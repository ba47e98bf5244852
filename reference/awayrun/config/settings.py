"""A night's settings. Each field is the `away.env` key of the same name in lower case."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

Permissions = Literal["sandbox", "allowlist", "bypass"]


class Settings(NamedTuple):
    worktree: str
    run_dir: str
    scratch: str
    stop_at: float  # Epoch seconds.
    max_turns: int = 150
    budget_usd: float = 25
    reserve_min: float = 30
    window_cap_usd: float = 40  # 0 or less: no cap.
    lease_min: float = 90
    claude: str = "claude"
    max_attempts: int = 3
    no_progress_max: int = 3
    fail_max: int = 5
    prompt_template: str = ""  # Empty: `entry-prompt.md` in scratch, if there is one.
    away_no_sleep: bool = False
    lanes: int = 1
    idle_min: float = 15
    check_min: float = 30
    night_cap_usd: float | None = None
    billing: Literal["subscription", "api"] = "subscription"
    allow_overage: bool = False
    weekly_reserve_pct: float = 10
    fresh_at: str = ""  # As typed, such as "09:00": the first such time after the night starts.
    permissions: Permissions | None = None  # None: the sandbox where it works, else allowlist.
    writable: tuple[str, ...] = ()
    allow_port: tuple[int, ...] = ()
    allow_host: tuple[str, ...] = ()  # "registries" stands for those of the package managers.
    # For these two, None leaves the command to detection, and an empty text turns the step off.
    suite: str | None = None
    bootstrap: str | None = None
    copy: tuple[str, ...] = ()  # Paths in the checkout, from its top.
    base: str = ""  # The branch that the night starts from and merges into.
    exported: Mapping[str, str] = MappingProxyType({})  # Other keys, which claude inherits.

    @property
    def last_launch_at(self) -> float:
        """Where the close-out reserve begins."""
        return self.stop_at - self.reserve_min * 60
