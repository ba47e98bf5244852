"""What the machine and the operator can do to a night."""

from awaysim.scenario.model import Event, QueueRow
from awaysim.sweep.draft import HOUR, MINUTE, PORT_CALLS_PER_ROW, Draft

# The clocks change in the night after each of these evenings.
DST_NIGHTS = (
    ("Europe/Berlin", "2027-03-27"),
    ("Europe/Berlin", "2027-10-30"),
    ("America/New_York", "2027-03-13"),
    ("America/New_York", "2027-11-06"),
    ("Australia/Lord_Howe", "2027-04-03"),
)
CRASHES_IN_A_LOOP = 6
EARLIER_COST = "1700000000 2.500\n"


def kill(night: Draft) -> None:
    for _ in night.times(4):
        night.happen("kill", lasts=night.pick(None, 15.0 * MINUTE))


def quick_restart(night: Draft) -> None:
    at = night.moment()
    night.events += (
        Event(do="kill", at=at, lasts=MINUTE),
        Event(do="start", at=at + night.pick(1, 30)),
    )


def crash_loop(night: Draft) -> None:
    """Kill the watchdog often enough to strike between any two steps, and during recovery."""
    operation = night.random.randint(1, len(night.rows) * PORT_CALLS_PER_ROW // 2)
    for _ in range(CRASHES_IN_A_LOOP):
        operation += night.random.randint(2, PORT_CALLS_PER_ROW)
        night.events += (
            Event(do="kill", operation=operation),
            Event(do="start", operation=operation),
        )


def terminate(night: Draft) -> None:
    night.happen("terminate")


def double_start(night: Draft) -> None:
    night.happen("start")


def reboot(night: Draft) -> None:
    night.happen("reboot", lasts=night.pick(None, night.span()))


def torn_append(night: Draft) -> None:
    night.happen("tear_append", path=night.pick("", "journal.jsonl", "log.md"))


def lost_rename(night: Draft) -> None:
    night.happen("crash_before_rename", path=night.pick("", "queue.md", "circuit.json", "STOP"))


def suspend(night: Draft) -> None:
    for _ in night.times(2):
        night.happen("suspend", lasts=night.pick(night.span(), night.span(), 9.0 * HOUR))


def clock_step(night: Draft) -> None:
    night.happen("step_clock", by=float(night.pick(-HOUR, -MINUTE, -2, 30, 20 * MINUTE, 2 * HOUR)))


def daylight_saving(night: Draft) -> None:
    night.zone, day = night.pick(*DST_NIGHTS)
    night.start = f"{day} 23:30"
    night.settings["STOP_AT"] = night.pick("02:30", "07:00", "07:00")


def full_disk(night: Draft) -> None:
    night.happen("fill_disk", lasts=night.brief_span(), free_mb=night.pick(0, 0, 5))


def refused_replace(night: Draft) -> None:
    path = night.pick("", "queue.md", "circuit.json")
    night.happen("refuse_replace", lasts=night.brief_span(), path=path)


def missing_claude(night: Draft) -> None:
    night.happen("remove_claude", lasts=night.span())


def forgotten_sessions(night: Draft) -> None:
    night.events.append(Event(do="forget_sessions", after=night.pick("paused", "retry")))


def earlier_watchdog(night: Draft) -> None:
    night.scratch |= {"iter-007.json": "{}\n", "costs.tsv": EARLIER_COST}
    row = night.pick(*night.rows)
    row.status, row.claimed_by, row.attempts = "claimed", "iter-007", "1"
    row.lease_until = night.pick("", f"{night.start[:10]} 23:59")


def held_lock(night: Draft) -> None:
    night.happen("hold_queue_lock", lasts=night.pick(night.span(), None))


def queue_edits(night: Draft) -> None:
    for number in night.times():
        row_id = night.pick(*night.rows).id
        night.happen("add_row", row=QueueRow(id=f"N-{number}"))
        change = night.pick(
            QueueRow(id=row_id, status=night.pick("blocked", "done", "pending")),
            QueueRow(id=row_id, item="Something else instead"),
            QueueRow(id=row_id, check=f"grep -q more {row_id}.txt"),
        )
        night.happen("edit_row", row=change)


def removed_row(night: Draft) -> None:
    needed = {name for row in night.rows for name in row.after}
    night.happen(
        "remove_row", row=QueueRow(id=night.pick(*[r.id for r in night.rows if r.id not in needed]))
    )


def worktree_edits(night: Draft) -> None:
    for row in night.some_rows():
        path = night.pick(f"{row.id}.txt", "notes.txt")
        night.happen(night.pick("edit_worktree", "commit"), files={path: "by the operator\n"})


def stop(night: Draft) -> None:
    at = night.moment()
    night.events.append(Event(do=night.pick("stop", "stop_now"), at=at))
    if night.chance(0.5):
        night.events.append(Event(do="edit_scratch", files={"STOP": None}, at=at + HOUR))


def lost_worktree(night: Draft) -> None:
    if night.chance(0.3):
        night.happen("switch_branch", lasts=night.pick(night.span(), None))
    elif night.chance(0.2):
        night.happen("delete_worktree")


def breaker_by_hand(night: Draft) -> None:
    night.happen("open_breaker", lasts=night.span())
    if night.chance(0.5):
        night.happen("reset_breaker")
