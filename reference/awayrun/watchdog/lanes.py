"""Makes lanes, and takes the suite's baseline."""

from awayrun.core.config import bootstrap
from awayrun.errors import WorkspaceError
from awayrun.stores.journal import present
from awayrun.watchdog.checks import output_tail, run_check, run_command
from awayrun.watchdog.context import Night
from awayrun.watchdog.disk import raise_if_disk_is_full
from awayrun.watchdog.tasks import Task


def prepare_lane(night: Night, lane: int) -> Task[None]:
    """At the night's first commit: a bootstrap is not confined, so it runs no agent's code."""
    workspace = night.workspace
    try:
        workspace.create_lane(lane, night.ledger.base)
        problem = yield from _bootstrap(night, lane)
        if problem == "":
            workspace.seal_lane(lane)
    except WorkspaceError as error:
        problem = str(error)
    if problem:
        raise_if_disk_is_full(night)
        usable = [other for other in range(1, lane) if other not in night.ledger.retired_lanes]
        others = list(filter(workspace.has_lane, usable))
        night.journal.record(
            "lane_failed", lane=lane, problem=problem, retired=False, others=others
        )
    elif problem is not None:
        night.journal.record(
            "lane_ready", lane=lane, **present(again=lane in night.ledger.used_lanes)
        )


def retire_lane(night: Night, lane: int, problem: str) -> None:
    night.journal.record("lane_failed", lane=lane, problem=problem, retired=True)


def run_baseline(night: Night, lane: int) -> Task[None]:
    base = night.ledger.base
    night.workspace.check_out(lane, base)
    yield from run_check(night, lane, "baseline suite", night.suite, base)


def _bootstrap(night: Night, lane: int) -> Task[str | None]:
    path = night.workspace.lane_path(lane)
    log = f"{night.settings.scratch}/bootstrap-{lane}.log"
    if line := night.settings.bootstrap:
        command = bootstrap.from_setting(line, path)
    elif argv := night.project.bootstrap:
        command = bootstrap.from_project(argv, path, night.workspace.main_checkout)
    else:
        return ""
    problem = yield from run_command(night, *command, lane, log)
    last_line = output_tail(night, log).rpartition("\n")[2]
    return problem and f"the bootstrap failed ({problem}; see {log}): {last_line}"
