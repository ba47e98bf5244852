"""Makes lanes, keeps their set-up current, and runs the suite and checks before any launch."""

from awayrun.errors import WorkspaceError
from awayrun.night import verdict
from awayrun.night.checks import output_tail, run_check, run_steps, update_setup
from awayrun.night.context import Night
from awayrun.night.journal import present
from awayrun.night.plan import most_lanes
from awayrun.night.runtime import Task, Wake
from awayrun.night.state import Missing, RowResult, RowState
from awayrun.project.diagnosis import without_file_tests
from awayrun.watchdog.disk import raise_if_disk_is_full
from awayrun.watchdog.settling import settle

# A set-up that failed is tried again after each of these pauses.
RETRY_SECONDS = (2, 10)


def prepare_lane(night: Night, lane: int) -> Task[None]:
    """Leave the lane set up for the tip, or journal why it cannot be."""
    if night.has_sound_lane(lane) and not (yield from _follow_tip(night, lane)):
        return
    problem = yield from _make(night, lane)
    for seconds in RETRY_SECONDS:
        if not problem:
            return
        raise_if_disk_is_full(night)
        night.log.say(f"lane {lane} will be made again: {problem}")
        until = night.clock.elapsed() + seconds
        while not night.halt and (left := until - night.clock.elapsed()) > 0:
            yield Wake(left)
        problem = yield from _make(night, lane)
    if problem:
        _give_up(night, lane, problem)


def retire_lane(night: Night, lane: int, problem: str) -> None:
    night.journal.record("lane_failed", lane=lane, problem=problem, retired=True)


def run_baseline(night: Night, lane: int) -> Task[None]:
    base = night.ledger.base
    commit = base if night.is_set_up_for(lane, base) else night.workspace.tip()
    night.workspace.check_out(lane, commit)
    yield from run_check(night, lane, "baseline suite", night.suite, commit)


def trial_commands(night: Night, record: RowState) -> list[str]:
    """Return what to try before this row's launch, once the environment has failed another."""
    causes = night.ledger.missing.values()
    if not causes or record.had_trial or record.stage != "ready":
        return []
    has_stopped_suite = any(check.purpose == "suite" for check in causes)
    return list(
        filter(None, (night.suite * has_stopped_suite, without_file_tests(record.row.check)))
    )


def run_trial(night: Night, record: RowState) -> Task[Missing | None]:
    """Return the known lack that would fail this row too. Finding that out costs no launch."""
    for command in trial_commands(night, record):
        tip = night.workspace.tip()
        night.workspace.check_out(record.lane, tip)
        check = yield from run_check(night, record.lane, "trial", command, tip, record.row.id)
        if check and check.missing and check.missing.what in night.ledger.missing:
            return check.missing
    return None


def _make(night: Night, lane: int) -> Task[str]:
    """Make the lane afresh. Return what went wrong, or nothing.

    This set-up has the network and no sandbox, so it runs on the night's first commit, which holds
    no agent's code.
    """
    workspace, log = night.workspace, f"{night.settings.scratch}/bootstrap-{lane}.log"
    if night.halt:
        return ""
    try:
        workspace.create_lane(lane, night.ledger.base)
        steps = night.plan.steps(workspace.lane_path(lane))
        problem = yield from run_steps(night, steps, lane, log, is_sandboxed=False)
        if problem != "":
            last_line = output_tail(night, log).rpartition("\n")[2]
            return f"the bootstrap failed ({problem}; see {log}): {last_line}" if problem else ""
        workspace.seal_lane(lane)
    except WorkspaceError as error:
        return str(error)
    night.journal.record("lane_ready", lane=lane, **present(again=lane in night.ledger.used_lanes))
    return (yield from _follow_tip(night, lane))


def _follow_tip(night: Night, lane: int) -> Task[str]:
    """Set the lane up again if a landed row has changed a manifest. Return what went wrong."""
    tip = night.workspace.tip()
    if night.is_set_up_for(lane, tip):
        return ""
    try:
        night.workspace.check_out(lane, tip)
        failure = yield from update_setup(night, lane, tip)
    except WorkspaceError as error:
        return str(error)
    return verdict.failure_of(failure)[0] if failure else ""


def _give_up(night: Night, lane: int, problem: str) -> None:
    ledger = night.ledger
    lanes = {*range(1, most_lanes(night.settings, ledger) + 1)} - ledger.retired_lanes - {lane}
    # A lane that is being made counts, since it may yet succeed.
    others = [
        other
        for other in sorted(lanes)
        if other in night.tasks.lanes
        or (night.workspace.has_lane(other) and ledger.set_up_for.get(other) != "")
    ]
    night.journal.record("lane_failed", lane=lane, problem=problem, retired=False, others=others)
    for record in list(ledger.held.values()):
        if record.lane == lane and others:
            why = f"lane {lane} could not be set up, so it goes on in another"
            settle(night, record, RowResult("pending", "retry", why, refund=True))
