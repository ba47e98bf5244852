"""A night's settings, and the paths of its files, which follow from them."""

import os.path
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Literal, NamedTuple

Permissions = Literal["sandbox", "allowlist", "bypass"]
ENGINE_NAMES = ("claude", "codex")
DEFAULT_WINDOW_CAP_USD = 40.0
MOST_AUTO_LANES = 4
STUB_NAME = "awaysim-claude"


class Settings(NamedTuple):
    """Each field holds the `away.env` key of the same name in upper case."""

    worktree: str
    run_dir: str
    scratch: str
    stop_at: float  # Epoch seconds.
    max_turns: int = 150
    budget_usd: float = 25
    reserve_min: float = 30
    window_cap_usd: float | None = None  # None: `auto`. 0 or less: no cap.
    lease_min: float = 90
    claude: str = "claude"
    max_attempts: int = 3
    no_progress_max: int = 3
    fail_max: int = 5
    prompt_template: str = ""  # Empty: `entry-prompt.md` in scratch, if there is one.
    away_no_sleep: bool = False
    lanes: int = 0  # 0: `auto`.
    idle_min: float = 15
    check_min: float = 30
    night_cap_usd: float | None = None
    billing: Literal["subscription", "api"] = "subscription"
    allow_overage: bool = False
    weekly_reserve_pct: float = 10
    fresh_at: str = ""  # As typed, such as "09:00": the first such time after the night starts.
    permissions: Permissions | None = None  # None: the sandbox, or bypass for self-claiming.
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    allow_hook: tuple[str, ...] = ()  # Each is a part of a hook's command.
    allow_mcp: tuple[str, ...] = ()
    allow_port: tuple[int, ...] = ()
    allow_host: tuple[str, ...] = ()  # "registries" stands for those of the package managers.
    allow_path: tuple[str, ...] = ()  # Globs from the repository's top.
    lane_max_gb: float = 20
    # For these two, None leaves the command to detection, and an empty text turns the step off.
    suite: str | None = None
    bootstrap: str | None = None
    copy: tuple[str, ...] = ()  # Paths in the checkout, from its top.
    base: str = ""  # The branch that the night starts from and merges into.
    night_share_pct: float = 25  # 0: no bound.
    model: str = ""
    models: tuple[str, ...] = ()  # A row that fails on one goes to the next.
    effort: str = ""
    subagents: bool = False
    engines: tuple[str, ...] = ("claude",)  # In order of preference.
    codex: str = "codex"
    exported: Mapping[str, str] = MappingProxyType({})  # Other keys, which claude inherits.

    @property
    def last_launch_at(self) -> float:
        """Return the time from which no row starts, because the rest is kept for closing out."""
        return self.stop_at - self.reserve_min * 60

    @property
    def most_lanes(self) -> int:
        """`auto` keeps to one lane where lanes would share ports, and so disturb each other."""
        is_isolated = self.permissions in (None, "sandbox") and not self.allow_port
        return self.lanes or (MOST_AUTO_LANES if is_isolated else 1)


LOG_NAME = "watchdog.log"


def account_of(engine: str) -> str:
    """Return the name under which an engine's account is stored. The first engine's is empty."""
    return "" if engine == ENGINE_NAMES[0] else engine


def engine_of(account: str) -> str:
    return account or ENGINE_NAMES[0]


@lru_cache
def tag_of(iteration: int) -> str:
    """Return the tag of a launch, such as `iter-007`, which names its files and its claim."""
    return f"iter-{iteration:03d}"


class Places:
    """The paths of a night's files, in its run folder and its scratch folder."""

    def __init__(self, settings: Settings) -> None:
        self.scratch = scratch = settings.scratch
        self.queue = f"{settings.run_dir}/queue.md"
        self.decisions = f"{settings.run_dir}/decisions.md"
        self.row_log = f"{settings.run_dir}/log.md"
        self.report = f"{settings.run_dir}/morning-report.md"
        # What a self-claiming orchestrator wrote as its own morning report.
        self.orchestrator_report = f"{settings.run_dir}/close-out.md"
        # The report goes here if the worktree is gone or may no longer be written to.
        self.stray_report = f"{scratch}/morning-report.md"
        self.journal = f"{scratch}/journal.jsonl"
        self.log = f"{scratch}/{LOG_NAME}"
        self.costs = f"{scratch}/costs.tsv"
        self.queue_lock = f"{scratch}/queue.lock"
        self.instance_lock = f"{scratch}/watchdog.pidlock"
        self.entry_prompt = f"{scratch}/entry-prompt.md"
        self.detected = f"{scratch}/detected.json"  # What arming found out about the project.
        self.pace = f"{scratch}/pace.json"  # The pace of the repository's earlier nights.
        self.login_check = f"{scratch}/preflight"  # The result of the first firing's login check.
        self.starts_at = f"{scratch}/starts-at"  # Epoch seconds, if the start was put off.
        self.merged_into = f"{scratch}/merged-into"  # The branch that `away merge --base` named.
        self.dry_run_circuit = f"{scratch}/dry-run-circuit.json"
        self.stop = f"{scratch}/STOP"
        # If this exists as well as STOP, the running rows are interrupted.
        self.stop_now = f"{scratch}/STOP_NOW"

    def lane(self, number: int) -> str:
        return f"{self.scratch}/lanes/{number}"

    def iteration(self, number: int, ending: str) -> str:
        """Return the path of one of a launch's files, such as "prompt.md", "json" or "err"."""
        return f"{self.scratch}/{tag_of(number)}.{ending}"


def is_dry_run(settings: Settings) -> bool:
    programs = (getattr(settings, name) for name in settings.engines)
    return settings.away_no_sleep or all(STUB_NAME in os.path.basename(each) for each in programs)
