"""Takes up whatever an earlier watchdog left, before anything new is launched."""

import re

from awayrun.night.context import Night, marker_prefix
from awayrun.night.queue_sync import OWNER
from awayrun.night.run import follow
from awayrun.night.state import AWAITING_LAUNCH
from awayrun.orchestrated import self_claiming
from awayrun.watchdog.rows import resume_row
from awayrun.watchdog.supervision import sweep

# Anyone alive writes `owner` well within this time of making the lock.
OWNER_GRACE_SECONDS = 0.2

_ITERATION_FILE = re.compile(r"iter-(\d{1,9})\.")
_COST_LINE = re.compile(rb"^\W*?(\d{9,11})(?:\.\d*)?[ \t]+(\d+(?:\.\d+)?)\s*$", re.MULTILINE)


def inherit(night: Night) -> None:
    """Numbers and costs go on from a watchdog that kept no journal."""
    names = map(_ITERATION_FILE.match, night.files.names(night.settings.scratch))
    iteration = max((int(name[1]) for name in names if name), default=0)
    costs = _COST_LINE.findall(night.files.read(night.places.costs) or b"")
    if iteration or costs:
        spending = [(int(at), float(cost)) for at, cost in costs]
        night.journal.record("inherited", iteration=iteration, spending=spending)


def recover(night: Night, crashed: bool) -> None:
    ledger = night.ledger
    children = {
        launch.iteration: child
        for launch in ledger.running.values()
        if launch.identity and (child := night.processes.adopt(launch.identity))
    }
    for iteration in children:
        night.journal.record("adopted", iteration=iteration)
    spared = tuple(night.marker(ledger.launches[iteration].tag) for iteration in children)
    sweep(night, marker_prefix(night.settings), spared)
    if crashed and not night.refusal:
        night.workspace.recover()
    _break_queue_lock(night, crashed)

    for launch in list(ledger.running.values()):
        if launch.role in ("probe", "closeout"):
            night.tasks.start(follow(night, launch, children.get(launch.iteration)), launch.lane)
    if launch_left := ledger.unsettled:
        child = children.get(launch_left.iteration)
        task = self_claiming.resume_orchestrator(night, launch_left, child)
        night.tasks.start(task, self_claiming.LANE)
    # A row that was landing goes first: the tip must not move before it has looked.
    for record in sorted(ledger.held.values(), key=lambda record: record.stage != "landing"):
        if record.stage not in AWAITING_LAUNCH:
            child = children.get(record.launches[-1].iteration)
            night.tasks.start(resume_row(night, record, child), record.lane)


def _break_queue_lock(night: Night, crashed: bool) -> None:
    file = night.queue.file
    owner = file.lock_owner()
    if owner == "" and crashed:
        night.clock.sleep(OWNER_GRACE_SECONDS)
        owner = file.lock_owner()
    if owner is not None and (owner.partition(" ")[0] == OWNER or (crashed and not owner)):
        file.break_lock()
        night.journal.record("lock_broken", owner="the last watchdog")
