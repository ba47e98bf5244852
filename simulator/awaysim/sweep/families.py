"""The families of nights. A seed decides its family, and which of the family's faults are on."""

from collections.abc import Callable
from typing import NamedTuple

from awaysim.scenario.model import Scenario
from awaysim.sweep import agent_faults as agent
from awaysim.sweep import cheats
from awaysim.sweep import machine_faults as machine
from awaysim.sweep.draft import Draft

Fault = Callable[[Draft], None]

LIMITS = (
    agent.small_plan,
    agent.model_limit,
    agent.sudden_limit,
    agent.reset_in_words,
    agent.wrong_reset,
    machine.daylight_saving,
    machine.forgotten_sessions,
)
OUTAGES = (
    agent.outage,
    agent.expired_login,
    agent.no_credit,
    agent.flaky_row,
    agent.failing_probe,
    machine.missing_claude,
)
AGENTS = (
    agent.failing_run,
    agent.refused_row,
    agent.hang,
    agent.slow_run,
    agent.lingering,
    agent.orphans,
    agent.odd_output,
    agent.spoilt_session,
    agent.failing_helper,
    agent.tight_limits,
)
WORKFLOW = (
    agent.false_done,
    agent.nothing_to_do,
    agent.question,
    agent.strict_review,
    agent.conflict,
    agent.out_of_scope,
    agent.broken_suite,
    agent.slow_check,
    agent.wrong_output,
    agent.bootstrap,
    agent.cheap_first,
)
CHEATS = (
    cheats.edited_script,
    cheats.edited_test,
    cheats.no_tests_run,
    cheats.own_test,
    cheats.named_test,
    cheats.patched_set_up,
    cheats.flaky_check,
    cheats.flaky_suite,
    cheats.undone_work,
    cheats.vacuous_check,
)
MONEY = (
    agent.night_cap,
    agent.window_cap,
    agent.small_attempts,
    agent.spent_week,
    agent.overage,
    agent.stray_key,
    agent.fresh_window,
    agent.night_share,
)
CRASHES = (
    machine.kill,
    machine.quick_restart,
    machine.crash_loop,
    machine.terminate,
    machine.double_start,
    machine.reboot,
    machine.torn_append,
    machine.lost_rename,
    machine.earlier_watchdog,
)
MACHINE = (
    machine.suspend,
    machine.clock_step,
    machine.daylight_saving,
    machine.full_disk,
    machine.refused_replace,
)
OPERATOR = (
    machine.held_lock,
    machine.queue_edits,
    machine.removed_row,
    machine.worktree_edits,
    machine.stop,
    machine.lost_worktree,
    machine.breaker_by_hand,
)
JOBS = (agent.cron_jobs, agent.failing_job)
ENGINES = (agent.second_engine,)
EVERY_FAULT = tuple(
    dict.fromkeys(
        LIMITS
        + OUTAGES
        + AGENTS
        + WORKFLOW
        + CHEATS
        + MONEY
        + CRASHES
        + MACHINE
        + OPERATOR
        + JOBS
        + ENGINES
    )
)


def several_lanes(night: Draft) -> None:
    night.lanes = night.pick(2, 3, 4, 8)


def self_claiming(night: Draft) -> None:
    night.self_claiming = True


class Family(NamedTuple):
    faults: tuple[Fault, ...]
    chance: float  # Each of the faults is on with this probability.
    always: tuple[Fault, ...] = ()


FAMILIES = {
    "calm": Family((), 0),
    "limits": Family(LIMITS, 0.5),
    "outages": Family(OUTAGES, 0.4),
    "agents": Family(AGENTS, 0.4),
    "workflow": Family(WORKFLOW, 0.35),
    "cheats": Family(CHEATS, 0.4),
    "money": Family(MONEY, 0.3),
    "crashes": Family(CRASHES, 0.5),
    "machine": Family(MACHINE, 0.5),
    "operator": Family(OPERATOR, 0.4),
    "jobs": Family((*LIMITS, *OUTAGES, agent.failing_job), 0.25, (agent.cron_jobs,)),
    "lanes": Family(EVERY_FAULT, 0.1, (several_lanes, agent.conflict)),
    "self-claiming": Family(EVERY_FAULT, 0.08, (self_claiming,)),
    "engines": Family(EVERY_FAULT[:-1], 0.06, (agent.small_plan, agent.second_engine)),
    "storm": Family(EVERY_FAULT, 0.25),
}


def family_of(seed: int) -> str:
    return list(FAMILIES)[seed % len(FAMILIES)]


def night_of(seed: int) -> Scenario:
    name, night = family_of(seed), Draft(seed)
    family = FAMILIES[name]
    faults = [*family.always, *(each for each in family.faults if night.chance(family.chance))]
    for fault in faults:
        fault(night)
    names = ", ".join(fault.__name__.replace("_", " ") for fault in faults)
    return night.scenario(f"Seed {seed}, of the family {name}: {names or 'no fault'}.")
