"""Keeps a nightly's scheduled task, and carries out its firings.

The task fires all day, and the clock says whether a night is due. So a start that was missed in
sleep or in a change of the clocks is made up in the same way under every scheduler.
"""

import os
import sys
import traceback
from datetime import datetime

from awayrun.arming.arm_plan import ArmPlan, ArmRequest, plan_night, plan_trial
from awayrun.arming.building import arm
from awayrun.arming.initial_queue import Handover, QueueSource
from awayrun.arming.preflight import repository_risks
from awayrun.arming.running import (
    disarm,
    install_and_try,
    print_line,
    try_as_scheduled,
    unregister,
)
from awayrun.config.project import SETTINGS_FILE
from awayrun.config.settings import is_dry_run
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.morning.clean import clean
from awayrun.morning.mending import opened
from awayrun.nightly.decision import (
    EARLY_SECONDS,
    FIRING_MINUTES,
    Decision,
    Facts,
    Memory,
    decide,
    due,
    is_news,
    key_of,
    refusal,
    remember,
)
from awayrun.nightly.records import Nightlies, Nightly, task_name
from awayrun.nightly.repository import gather, open_nights, with_unmerged_work
from awayrun.nightly.schedule import Slot
from awayrun.ports import Task
from awayrun.system.clock import SystemClock, machine_zone
from awayrun.system.files import SystemLocks
from awayrun.system.notify.notifier import SystemNotifier
from awayrun.system.schedulers.port import SCHEDULER_VARIABLE, default_scheduler
from awayrun.system.schedulers.records import task_environment
from awayrun.system.wake_lock import keep_awake
from awayrun.text.times import format_moment

WAKE_SUFFIX = "-wake"
EXPECTED = (OperatorError, WorkspaceError, OSError)


def task_of(nightly: Nightly) -> Task:
    """Return the task, whose firings include the minute at which a night starts."""
    clock, checkout, every = SystemClock(), nightly.checkout, FIRING_MINUTES * 60
    now = clock.now()
    first_in = (nightly.schedule.next(now, clock.zone).start - now - EARLY_SECONDS) % every
    return Task(
        task_name(checkout),
        [sys.executable, "-P", "-m", "awayrun", "nightly", "--fire", checkout],
        os.path.expanduser("~"),  # It must be able to say that the repository is gone.
        # Without the desktop's variables, a firing might choose another scheduler for its night.
        task_environment() | {SCHEDULER_VARIABLE: default_scheduler().name},
        Nightlies().path(checkout, "log"),
        every_seconds=every,
        first_in_seconds=first_in,
        description=f"the nightly of {os.path.basename(checkout)}",
    )


def turn_on(nightly: Nightly) -> list[str]:
    """Save and schedule the nightly in place of any other. Return its first firing's notes."""
    nightlies, clock, checkout = Nightlies(), SystemClock(), nightly.checkout
    if SystemLocks().is_held(nightlies.path(checkout, "lock")):
        raise OperatorError("the nightly is firing just now; try again in a moment")
    memory, slot = nightlies.memory(checkout), nightly.schedule.latest(clock.now(), clock.zone)
    # A night that is past was not missed, and one that was refused gets its tries again.
    if memory.slot_start != slot.start and clock.now() >= slot.last_start:
        memory = Memory(slot.start, taken=memory.taken)
    try:
        nightlies.save(nightly)
        nightlies.remember(checkout, memory._replace(refusals=0, gone_since=0))
        task, scheduler = task_of(nightly), default_scheduler()
        if nightly.wakes:
            start = datetime.fromtimestamp(slot.start, machine_zone())
            waking = task._replace(name=task.name + WAKE_SUFFIX, wake_machine=True)
            scheduler.install(waking._replace(daily_at=(start.hour, start.minute)))
        else:
            scheduler.remove(task.name + WAKE_SUFFIX)
        return install_and_try(task, nightlies.path(checkout, "preflight"), "No nightly is set.")
    except BaseException:
        turn_off(checkout)
        raise


def turn_off(checkout: str) -> None:
    Nightlies().forget(checkout)
    for suffix in ("", WAKE_SUFFIX):
        default_scheduler().remove(task_name(checkout) + suffix)


def fire(checkout: str) -> None:
    nightlies, locks = Nightlies(), SystemLocks()
    if not locks.try_hold(lock := nightlies.path(checkout, "lock")):
        return
    try:
        if not (nightly := nightlies.find(checkout)):
            turn_off(checkout)
        elif _can_run(nightly, nightlies.path(checkout, "preflight")):
            _fire(nightly)
    finally:
        locks.release(lock)


def _can_run(nightly: Nightly, result_path: str) -> bool:
    """On the first firing, which the operator waits for, try what the scheduler gives us."""
    if os.path.exists(result_path):
        return True
    values = {**nightly.values, "BASE": nightly.base}
    settings = plan_trial(nightly.checkout, values, nightly.top).settings
    if not (settings.permissions or settings.prompt_template or is_dry_run(settings)):
        settings = settings._replace(permissions="sandbox")
    return try_as_scheduled(settings, nightly.checkout, result_path)


def _fire(nightly: Nightly) -> None:
    nightlies, clock, checkout = Nightlies(), SystemClock(), nightly.checkout
    before = nightlies.memory(checkout)
    if not (slot := due(nightly.schedule, before, clock.now(), clock.zone)):
        return
    try:
        decision = _carry_out(nightly, slot, before)
    except Exception as error:  # Nobody reads the log, so a bug must be a notification too.
        if not isinstance(error, EXPECTED):
            traceback.print_exc()
        decision = refusal(before, "\n".join([*getattr(error, "__notes__", ()), str(error)]))
    after = remember(before, slot, decision)
    if after[:3] != before[:3]:
        print_line(f"{format_moment(clock.now(), clock.zone)} {after.outcome}: {after.why}")
    if is_news(before, after):
        title = f"awayrun: the nightly of {os.path.basename(checkout)} did not arm"
        SystemNotifier().send(title, f"{after.why}\nSee: {nightlies.path(checkout, 'log')}")
    nightlies.remember(checkout, after)
    if decision.action == "end":
        turn_off(checkout)
    for name in decision.clean:
        _clean(checkout, name)


def _carry_out(nightly: Nightly, slot: Slot, memory: Memory) -> Decision:
    facts, clock = gather(nightly), SystemClock()
    decision = decide(slot, clock.now(), memory, facts)
    if decision.action == "close":
        for name in decision.close:
            for line in disarm(open_nights(nightly.checkout)[name].armed.env_path, now=True):
                print_line(line)
        facts = gather(nightly)
        decision = decide(slot, clock.now(), memory, facts)
    if decision.action == "close":
        raise OperatorError(f"{decision.why}, and cannot be; see `away status`")
    if decision.action != "arm" or not facts:
        return decision
    with keep_awake():
        plan = _plan(nightly, slot, facts, decision)
        nights = [night.armed for night in open_nights(nightly.checkout).values()]
        arm(plan, nights, nightly.interval_min, wakes=nightly.wakes)
    if os.path.exists(nightly.queue):  # Even one that usually moves stays if it was being edited.
        keys = (key_of(row) for row in plan.initial.queue.rows if row.id in plan.initial.lines)
        decision = decision._replace(taken=sorted({*decision.taken, *keys}))
    return decision._replace(why=f"armed {plan.name} with {decision.why}")


def _plan(nightly: Nightly, slot: Slot, facts: Facts, decision: Decision) -> ArmPlan:
    nights = open_nights(nightly.checkout)
    earlier = [nights[name] for name in decision.builds_on]
    old = {*decision.taken} - {*map(key_of, decision.rows)}
    handover = Handover(
        [(nights[name].armed, ids) for name, ids in decision.carry.items()],
        lambda row: key_of(row) in old,
        decision.builds_on,
        with_unmerged_work(facts.base, earlier) if earlier else "",
    )
    queue = QueueSource(
        nightly.queue if facts.queue else "", nightly.is_default_queue or not facts.queue
    )
    values = {**nightly.values, "BASE": facts.base, "STOP_AT": f"@{slot.end:.0f}"}
    plan = plan_night(
        ArmRequest(
            nightly.checkout,
            queue,
            slot.date,
            None,
            nightly.no_gates,
            None,
            values,
            nightly.top,
            handover,
        )
    )
    if changed := [key for key, _ in repository_risks(plan).items() - nightly.risks.items()]:
        raise OperatorError(
            f"{SETTINGS_FILE} has changed {', '.join(sorted(changed))}, which spends money or opens"
            " the sandbox; if you agree, set the nightly again"
        )
    return plan


def _clean(checkout: str, name: str) -> None:
    try:
        armed = open_nights(checkout)[name].armed
        with opened(armed) as night:
            clean(night, force=False)
        unregister(armed)
        print_line(f"Cleaned night {name}.")
    except (*EXPECTED, KeyError) as error:
        print_line(f"Night {name} stays: {error}")
