"""Where a night keeps its files."""

from functools import lru_cache

from awayrun.config.settings import Settings

LOG_NAME = "watchdog.log"


@lru_cache
def tag_of(iteration: int) -> str:
    return f"iter-{iteration:03d}"


class Places:
    def __init__(self, settings: Settings) -> None:
        self.scratch = scratch = settings.scratch
        self.queue = f"{settings.run_dir}/queue.md"
        self.decisions = f"{settings.run_dir}/decisions.md"
        self.row_log = f"{settings.run_dir}/log.md"
        self.report = f"{settings.run_dir}/morning-report.md"
        # What a self-claiming orchestrator wrote as its own morning report.
        self.orchestrator_report = f"{settings.run_dir}/close-out.md"
        # For a night whose worktree is gone or is no longer ours to write in.
        self.stray_report = f"{scratch}/morning-report.md"
        self.journal = f"{scratch}/journal.jsonl"
        self.log = f"{scratch}/{LOG_NAME}"
        self.costs = f"{scratch}/costs.tsv"
        self.queue_lock = f"{scratch}/queue.lock"
        self.instance_lock = f"{scratch}/watchdog.pidlock"
        self.entry_prompt = f"{scratch}/entry-prompt.md"
        self.detected = f"{scratch}/detected.json"  # What arming found out about the project.
        self.preflight = f"{scratch}/preflight"  # The verdict of the first scheduled firing.
        self.starts_at = f"{scratch}/starts-at"  # Epoch seconds, if the start was put off.
        self.merged_into = f"{scratch}/merged-into"  # The branch that `away merge --base` named.
        self.dry_run_circuit = f"{scratch}/dry-run-circuit.json"
        self.stop = f"{scratch}/STOP"
        # Beside STOP, this also interrupts what is running.
        self.stop_now = f"{scratch}/STOP_NOW"

    def lane(self, number: int) -> str:
        return f"{self.scratch}/lanes/{number}"

    def iteration(self, number: int, ending: str) -> str:
        """`ending` is "prompt.md", "json" (stdout), "err", "check.log", ..."""
        return f"{self.scratch}/{tag_of(number)}.{ending}"
