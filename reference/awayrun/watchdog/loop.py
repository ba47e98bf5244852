"""Asks the planner what to do with each free lane, and does it, until the night must end."""

from math import inf

from awayrun.night import plan, verdict
from awayrun.night.close import commit_records
from awayrun.night.context import Night
from awayrun.night.limits import caller_of, ignored_hold
from awayrun.night.plan import Action, End, PrepareLane, Probe, RunBaseline, Sleep, Start
from awayrun.night.state import AWAITING_LAUNCH, POLLED_CAUSES, Wait
from awayrun.orchestrated import self_claiming
from awayrun.queue.table import Queue
from awayrun.watchdog.disk import disk_is_full
from awayrun.watchdog.lanes import prepare_lane, run_baseline
from awayrun.watchdog.launching import run_probe
from awayrun.watchdog.rows import claim, launch_row
from awayrun.watchdog.settling import settle

LOCK_RETRY_SECONDS = 1.0
DISK_RETRY_SECONDS = 15.0
STOPPED = "STOP file"
# The run folder is committed before a sleep this long, and never between two rows.
LONG_SLEEP_SECONDS = 600


def work_the_queue(night: Night) -> str:
    """Returns why the night ends, once nothing runs any more."""
    while True:
        if len(night.tasks) >= night.lanes and not night.queue.is_behind():
            night.wait(night.queue.renew_at - night.clock.now())
            continue
        action = _decide(night)
        _note_hold_ups(night, action)
        if isinstance(action, End):
            if not night.tasks:
                return action.reason
            night.wait()
        elif isinstance(action, Sleep):
            _sleep(night, action)
        else:
            _begin(night, action)


def _decide(night: Night) -> Action:
    now, keeper = night.clock.now(), night.queue
    if reason := _reason_to_end(night, now):
        if keeper.is_behind():
            keeper.try_edit()
        return End(reason)
    if keeper.problem:
        night.report_broken_queue()
        return Sleep(night.settings.last_launch_at, "broken queue", keeper.problem)
    assert keeper.current
    _drop_withdrawn(night)
    action: Action = Sleep(inf)
    if not keeper.is_behind():
        action = _plan(night, keeper.current)
        if not (isinstance(action, Start) and _is_new_claim(night, action)):
            return action

    def plan_and_claim(queue: Queue) -> None:
        nonlocal action
        _drop_withdrawn(night)
        action = _plan(night, queue)
        if isinstance(action, Start) and _is_new_claim(night, action):
            claim(night, queue, action)

    if keeper.try_edit(plan_and_claim):
        return action
    return Sleep(now + LOCK_RETRY_SECONDS, "queue lock", "the queue is locked")


def _note_hold_ups(night: Night, action: Action) -> None:
    """Record for a replay whatever outside the night keeps it from starting work."""
    cause = action.cause if isinstance(action, Sleep) else ""
    night.inputs.note_hold_ups(
        stop=action == End(STOPPED),
        halt=night.halt,
        refusal=night.refusal,
        queue_broken=bool(night.queue.problem),
        queue_locked=cause == "queue lock",
        disk_full=cause == "disk",
    )


def _reason_to_end(night: Night, now: float) -> str:
    if night.refusal:
        return f"refusing: {night.refusal}"
    if night.waiter.shutting_down:
        night.halt = "shutdown"
        return night.halt
    if night.halt == "operator" or night.is_stopped():
        return STOPPED
    if night.queue.problem and night.is_refused():
        return f"refusing: {night.refusal}"
    ledger = night.ledger
    return ledger.closing or night.halt or plan.reason_to_end(night.settings, ledger, now)


def _drop_withdrawn(night: Night) -> None:
    for record in list(night.ledger.held.values()):
        if record.stage in AWAITING_LAUNCH and night.queue.is_lost(record):
            settle(night, record, verdict.withdrawn())


def _is_new_claim(night: Night, start: Start) -> bool:
    return start.role == "work" and start.row.id not in night.ledger.held


def _plan(night: Night, queue: Queue) -> Action:
    now, free_lanes = night.clock.now(), night.lanes - len(night.tasks)
    if free_lanes <= 0:
        return Sleep(inf)
    action = plan.plan(
        plan.Situation(
            now,
            night.settings,
            night.ledger,
            queue.rows,
            queue.get,
            night.gate(),
            free_lanes,
            night.tasks.lanes,
            night.is_lane_ready,
            bool(night.suite),
            night.briefing.self_claiming,
        )
    )
    if isinstance(action, Sleep | End):
        return action
    if night.is_refused():
        return End(f"refusing: {night.refusal}")
    if disk_is_full(night):
        night.notify_once("the disk is full", f"Free some space in {night.settings.scratch}.")
        return Sleep(now + DISK_RETRY_SECONDS, "disk", "the disk is full")
    return action


def _begin(night: Night, action: Start | Probe | PrepareLane | RunBaseline) -> None:
    if isinstance(action, PrepareLane):
        night.tasks.start(prepare_lane(night, action.lane), action.lane)
    elif isinstance(action, RunBaseline):
        night.tasks.start(run_baseline(night, action.lane), action.lane)
    elif isinstance(action, Probe):
        who = action.model, caller_of(night.settings), ignored_hold(night.settings)
        if not action.for_breaker or night.circuit.update(lambda breaker: breaker.take_probe(*who)):
            night.tasks.start(run_probe(night, action.model))
    elif action.role == "orchestrate":
        night.tasks.start(self_claiming.orchestrate(night, action), self_claiming.LANE)
    else:
        night.tasks.start(launch_row(night, action), action.lane)


def _goes_on(wait: Wait, sleep: Sleep) -> bool:
    return wait.cause == sleep.cause and (wait.until == sleep.until or wait.cause in POLLED_CAUSES)


def _sleep(night: Night, sleep: Sleep) -> None:
    now, waiting = night.clock.now(), night.ledger.wait
    if sleep.cause and not night.tasks and not (waiting and _goes_on(waiting, sleep)):
        night.journal.record("waiting", cause=sleep.cause, why=sleep.why, until=sleep.until)
        if sleep.until - now >= LONG_SLEEP_SECONDS and not night.queue.problem:
            commit_records(night, "chore(away): record progress")
    until = min(sleep.until, sleep.look_at, night.settings.last_launch_at)
    if night.queue.renew_at > now:
        until = min(until, night.queue.renew_at)
    night.wait(until - night.clock.now(), (night.places.stop, night.circuit.path))
