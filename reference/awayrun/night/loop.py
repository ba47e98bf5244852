"""One watchdog process, from taking its lock to its exit.

It recovers whatever an earlier watchdog left, and then asks `plan` what to do with each free lane
until the night must end. Recovery is the ordinary path: an error of the disk is handled as a crash
is, by starting again from the journal.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from math import inf

from awayrun.config.settings import Places, Settings
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.night import events, plan, verdict
from awayrun.night.close import close_out, commit_records
from awayrun.night.context import Night
from awayrun.night.journal import Log
from awayrun.night.limits import caller_of, ignored_hold
from awayrun.night.pace import Outlook, pace_of, rows_left, within_load
from awayrun.night.plan import Action, End, PrepareLane, Probe, RunBaseline, Sleep, Start
from awayrun.night.queue_sync import OWNER
from awayrun.night.row import claim, launch_row, resume_row
from awayrun.night.runaway import cut_logs
from awayrun.night.runtime import LEAST_FREE_BYTES, Runtime, Task, marker_prefix
from awayrun.night.settling import settle
from awayrun.night.state import AWAITING_LAUNCH, POLLED_CAUSES
from awayrun.orchestrated import self_claiming
from awayrun.ports import Ports
from awayrun.queue.table import Queue

EXIT_REFUSED = 1
STOPPED, CTRL_C = "STOP file", "Ctrl-C"
FIRST_RETRY_SECONDS = 1
RETRY_SECONDS = 15
LOCK_RETRY_SECONDS = 1.0
# Whoever is alive writes the queue lock's `owner` well within this time of making the lock.
OWNER_GRACE_SECONDS = 0.2
# The run folder is committed before a sleep this long, and never between two rows.
LONG_SLEEP_SECONDS = 600
# LANES=auto is worked out this often, or a little sooner if the loop is awake anyway. The machine's
# load takes about the shorter time to show a new lane.
LANE_LOOK_SECONDS, LEAST_LANE_LOOK_SECONDS = 240, 60

_ITERATION_FILE = re.compile(r"iter-(\d{1,9})\.")
_COST_LINE = re.compile(rb"^\W*?(\d{9,11})(?:\.\d*)?[ \t]+(\d+(?:\.\d+)?)\s*$", re.MULTILINE)


def run_night(settings: Settings, ports: Ports, echo: Callable[[str], None] | None = None) -> int:
    """Work the night, and return the exit status. `echo` gets each line of the log."""
    places = Places(settings)
    log = Log(ports.files, ports.clock, places.log, echo)
    if not ports.locks.try_hold(places.instance_lock):
        with suppress(OSError):
            log.say("another watchdog is live; exiting")
        return 0
    try:
        return _outlast_io_errors(settings, ports, log)
    except OperatorError as error:
        log.say(f"refusing: {error}")
        return EXIT_REFUSED
    except Exception:
        ports.processes.kill_tree(marker_prefix(settings))  # Nobody is left to stop the agents.
        raise
    finally:
        ports.locks.release(places.instance_lock)


def _outlast_io_errors(settings: Settings, ports: Ports, log: Log) -> int:
    failures, failed_at = 0, -inf
    while True:
        try:
            return _run(Night(settings, ports, log), is_retry=bool(failures))
        except (OSError, WorkspaceError) as error:
            recent = ports.clock.elapsed() - failed_at < 4 * RETRY_SECONDS
            failures, failed_at = failures + 1 if recent else 1, ports.clock.elapsed()
            with suppress(OSError):
                if ports.files.free_bytes(settings.scratch) < LEAST_FREE_BYTES:
                    # A check may be what is filling the disk, and it will be run again anyway.
                    ports.processes.kill_tree(f"{marker_prefix(settings)}lane-")
                    cut_logs(ports.files, settings.scratch)
                log.say(f"starting again after an error: {error}")
            if failures == 2:
                ports.notifier.send("awayrun: the night is held up", f"{error}\nIt keeps trying.")
            pause = FIRST_RETRY_SECONDS if failures == 1 else RETRY_SECONDS
            overdue = ports.clock.now() + pause >= settings.stop_at
            if failures > 1 or overdue:
                ports.processes.kill_tree(marker_prefix(settings))
            if ports.waiter.shutting_down or (failures > 1 and overdue):
                return EXIT_REFUSED
            ports.waiter.wait(pause, (), ())


def _run(night: Night, is_retry: bool) -> int:
    state = night.state
    if state.ended_at is not None and night.is_stopped():
        night.log.say(f"the night is over ({state.closing}); delete STOP to go on")
        return 0
    night.queue.refresh()
    if not state.started_at or state.ended_at is not None:
        _refuse_bad_start(night)
    crashed = state.is_up
    night.is_refused()
    _announce(night, revived=crashed and not is_retry)
    night.look_for_halt()
    _recover(night, crashed)
    end = _work_the_queue(night)
    if night.halt != "shutdown":
        close_out(night, end)
    night.publish_spending()
    night.journal.append(events.WatchdogExit())
    return state.exit_status


# Starting and recovering


def _refuse_bad_start(night: Night) -> None:
    if night.is_refused():
        raise OperatorError(night.refusal)
    if night.files.modified_at(night.places.queue) is None:
        raise OperatorError(f"no queue at {night.places.queue}")
    if night.queue.problem:
        raise OperatorError(night.queue.problem)
    for engine in (account.engine for account in night.accounts.values()):
        if not night.processes.find(engine.program):
            setting = f"{engine.name.upper()}={engine.program}"
            raise OperatorError(f"{setting} is not a program that can be run")
    if not night.is_stopped():
        night.files.remove(night.places.stop_now)


def _announce(night: Night, revived: bool) -> None:
    state, workspace = night.state, night.workspace
    night.journal.append(
        events.WatchdogUp(
            night.processes.pid,
            state.branch or workspace.branch,
            state.base or workspace.tip(),
            str(night.clock.zone),
            night.permissions,
            # What else away.env exports may be secret.
            night.settings._asdict() | {"exported": {}, "suite": night.setup.suite},
        )
    )
    if not state.iteration and not state.spending:
        _inherit(night)
    if state.ended_at is not None:
        night.journal.append(events.NightResumed())
    if revived:
        night.journal.append(events.Revived())
        outlook = "is being closed" if night.is_stopped() else "goes on from where it stood"
        body = f"{state.branch} {outlook}. See: away status"
        night.notifier.send("awayrun: the watchdog died and was revived", body)


def _inherit(runtime: Runtime) -> None:
    """Go on with the launch numbers and costs of a watchdog that kept no journal."""
    names = map(_ITERATION_FILE.match, runtime.files.names(runtime.settings.scratch))
    iteration = max((int(name[1]) for name in names if name), default=0)
    costs = _COST_LINE.findall(runtime.files.read(runtime.places.costs) or b"")
    if iteration or costs:
        spending = [(int(at), float(cost)) for at, cost in costs]
        runtime.journal.append(events.Inherited(iteration, spending))


def _recover(night: Night, crashed: bool) -> None:
    """Adopt the agents that still run, kill the rest, and take up each row where it stood."""
    state = night.state
    children = {
        launch.iteration: child
        for launch in state.running.values()
        if launch.identity and (child := night.processes.adopt(launch.identity))
    }
    for iteration in children:
        night.journal.append(events.Adopted(iteration))
    spared = tuple(night.marker(state.launches[iteration].tag) for iteration in children)
    night.kill_leftovers(marker_prefix(night.settings), spared)
    if crashed and not night.refusal:
        night.workspace.recover()
    _break_queue_lock(night, crashed)
    for launch in list(state.running.values()):
        if launch.role != "orchestrate" and launch.row not in state.held:
            task = night.launcher.follow(launch, children.get(launch.iteration))
            night.tasks.start(task, launch.lane)
    if left := state.unsettled:
        task = self_claiming.resume(night, left, children.get(left.iteration))
        night.tasks.start(task, self_claiming.LANE)
    # A row that was landing goes first, because the tip must not move before it has looked.
    for row in sorted(state.held.values(), key=lambda row: row.stage != "landing"):
        if row.stage not in AWAITING_LAUNCH:
            child = children.get(row.launches[-1].iteration) if row.launches else None
            night.tasks.start(resume_row(night, row, child), row.lane)


def _break_queue_lock(night: Night, crashed: bool) -> None:
    file = night.queue.file
    owner = file.lock_owner()
    if owner == "" and crashed:
        night.clock.sleep(OWNER_GRACE_SECONDS)
        owner = file.lock_owner()
    if owner is not None and (owner.partition(" ")[0] == OWNER or (crashed and not owner)):
        file.break_lock()
        night.journal.append(events.LockBroken("the last watchdog"))


# Working the queue


def _work_the_queue(night: Night) -> End:
    """Return why the night ends, once nothing runs any more."""
    while True:
        next_look = _choose_lanes(night)
        if len(night.tasks) >= night.lanes and not night.queue.is_behind():
            night.wait(min(night.queue.renew_at - night.clock.now(), next_look))
            continue
        action = _decide(night)
        _note_hold_ups(night, action)
        if isinstance(action, End):
            if not night.tasks:
                return action
            night.wait()
        elif isinstance(action, Sleep):
            _sleep(night, action)
        else:
            _begin(night, action)


def _choose_lanes(night: Night) -> float:
    """With LANES=auto, set the number of lanes. Return the seconds until that is due again."""
    state, now, elapsed = night.state, night.clock.now(), night.clock.elapsed()
    if night.settings.lanes or night.most_lanes == 1 or now >= night.settings.last_launch_at:
        return inf
    if elapsed >= night.lanes_looked_at + LEAST_LANE_LOOK_SECONDS:
        night.lanes_looked_at = elapsed
        rows = rows_left(night.settings, night.queue.rows)
        outlook = Outlook(night.settings, pace_of(state, now), night.gates(), rows, now)
        wanted = outlook.lanes(night.most_lanes)
        lanes = within_load(wanted, state.lanes, night.processes.spare_cores())
        if lanes != state.lanes:
            why = "that is enough for the rows and the quota that are left"
            if lanes > state.lanes:
                why = "fewer would leave rows undone and quota unused"
            elif lanes < wanted:
                why = "the machine is overloaded"
            night.journal.append(events.LanesSet(lanes, why))
    return night.lanes_looked_at + LANE_LOOK_SECONDS - elapsed


def _decide(night: Night) -> Action:
    """Return the next action. If it starts a new row, that row has been claimed."""
    now, queue = night.clock.now(), night.queue
    if reason := _reason_to_end(night, now):
        if queue.is_behind():
            queue.try_edit()
        return End(reason)
    if queue.problem:
        night.report_broken_queue()
        return Sleep(night.settings.last_launch_at, "broken queue", queue.problem)
    assert queue.current
    _drop_withdrawn(night)
    action: Action = Sleep(inf)

    def needs_claim(start: Start) -> bool:
        return start.role == "work" and start.row.id not in night.state.held

    if not queue.is_behind():
        action = _plan(night, queue.current)
        if not (isinstance(action, Start) and needs_claim(action)):
            return action

    def plan_and_claim(locked: Queue) -> None:
        nonlocal action
        _drop_withdrawn(night)
        action = _plan(night, locked)
        if isinstance(action, Start) and needs_claim(action):
            claim(night, locked, action.row, action.lane)

    if queue.try_edit(plan_and_claim):
        return action
    return Sleep(now + LOCK_RETRY_SECONDS, "queue lock", "the queue is locked")


def _reason_to_end(night: Night, now: float) -> str:
    if night.refusal:
        return f"refusing: {night.refusal}"
    if night.waiter.shutting_down:
        night.halt = "shutdown"
        return night.halt
    if night.halt == "operator" or night.is_stopped():
        return (
            CTRL_C
            if (night.files.read(night.places.stop) or b"").startswith(b"Ctrl-C")
            else STOPPED
        )
    if night.queue.problem and night.is_refused():
        return f"refusing: {night.refusal}"
    return night.state.closing or night.halt or plan.reason_to_end(night.settings, night.state, now)


def _drop_withdrawn(night: Night) -> None:
    for row in list(night.state.held.values()):
        if row.stage in AWAITING_LAUNCH and night.queue.is_lost(row):
            settle(night, row, verdict.withdrawn())


def _plan(night: Night, queue: Queue) -> Action:
    now, free_lanes = night.clock.now(), night.lanes - len(night.tasks)
    if free_lanes <= 0:
        return Sleep(inf)
    action = plan.next_action(
        plan.Situation(
            now,
            night.settings,
            night.state,
            queue.rows,
            queue.get,
            night.gates(),
            free_lanes,
            night.tasks.lanes,
            night.checker.is_lane_ready,
            bool(night.setup.suite),
            night.self_claiming,
        )
    )
    if isinstance(action, Sleep | End):
        return action
    if night.is_refused():
        return End(f"refusing: {night.refusal}")
    if night.is_disk_full():
        night.notify_of_pause("the disk is full", f"Free some space in {night.settings.scratch}.")
        return Sleep(now + RETRY_SECONDS, "disk", "the disk is full")
    return action


def _note_hold_ups(night: Night, action: Action) -> None:
    """Record for a replay whatever outside the night keeps it from starting work."""
    cause = action.cause if isinstance(action, Sleep) else ""
    night.journal.inputs.note_hold_ups(
        stop=action in (End(STOPPED), End(CTRL_C)),
        halt=night.halt,
        refusal=night.refusal,
        queue_broken=bool(night.queue.problem),
        queue_locked=cause == "queue lock",
        disk_full=cause == "disk",
    )


def _begin(night: Night, action: Start | Probe | PrepareLane | RunBaseline) -> None:
    if isinstance(action, PrepareLane):
        night.tasks.start(_prepare_lane(night, action.lane), action.lane)
    elif isinstance(action, RunBaseline):
        night.tasks.start(night.checker.run_baseline(action.lane), action.lane)
    elif _is_barred_after_all(night, action):
        return
    elif isinstance(action, Probe):
        who = action.model, caller_of(night.settings), ignored_hold(night.settings, action.account)
        circuit = night.accounts[action.account].circuit
        if not action.for_breaker or circuit.update(lambda breaker: breaker.take_probe(*who)):
            night.tasks.start(_probe(night, action))
    elif not night.accounts[action.account].reserve(action.budget_usd):
        return  # Another night was quicker, so the launch is planned again.
    elif action.role == "orchestrate":
        night.tasks.start(self_claiming.orchestrate(night, action), self_claiming.LANE)
    else:
        night.tasks.start(launch_row(night, action), action.lane)


def _is_barred_after_all(night: Night, action: Start | Probe) -> bool:
    """Return whether a fresh reading of the account's quota rules the launch out."""
    account = night.accounts[action.account]
    blocker = account.read_quota() and account.gate().blocker(action.model)
    return bool(blocker and not (isinstance(action, Probe) and blocker.probe_due))


def _probe(night: Night, probe: Probe) -> Task[None]:
    launched = events.Launched(night.state.iteration + 1, "probe")
    yield from night.launcher.run(launched._replace(account=probe.account, model=probe.model))


def _prepare_lane(night: Night, lane: int) -> Task[None]:
    """Make a lane ready. If that fails, its rows go on in the other lanes, if there are any."""
    state = night.state
    if not (problem := (yield from night.checker.prepare_lane(lane))):
        return
    lanes = {*range(1, plan.most_lanes(night.settings, state) + 1)} - state.retired_lanes - {lane}
    # A lane that is being made counts, since it may yet succeed.
    others = [
        other
        for other in sorted(lanes)
        if other in night.tasks.lanes
        or (night.workspace.has_lane(other) and state.set_up_for.get(other) != "")
    ]
    night.journal.append(events.LaneFailed(lane, problem, retired=False, others=others))
    for row in [row for row in state.held.values() if row.lane == lane and others]:
        why = f"lane {lane} could not be set up, so it goes on in another"
        settle(night, row, events.RowResult("pending", "retry", why, refund=True))


def _sleep(night: Night, sleep: Sleep) -> None:
    now, wait = night.clock.now(), night.state.wait
    goes_on = (
        wait
        and wait.cause == sleep.cause
        and (wait.until == sleep.until or wait.cause in POLLED_CAUSES)
    )
    if sleep.cause and not night.tasks and not goes_on:
        night.journal.append(events.Waiting(sleep.cause, sleep.why, sleep.until))
        if sleep.until - now >= LONG_SLEEP_SECONDS and not night.queue.problem:
            commit_records(night, "chore(away): record progress")
    until = min(sleep.until, sleep.look_at, night.settings.last_launch_at)
    if night.queue.renew_at > now:
        until = min(until, night.queue.renew_at)
    shared = (path for account in night.accounts.values() for path in account.paths)
    night.wait(until - night.clock.now(), (night.places.stop, *shared))
