"""This machine: its clock override, notification channels, disk and armed nights."""

import os

from awayrun.core.config.places import Places
from awayrun.core.text.pasting import quote
from awayrun.core.text.times import format_moment
from awayrun.errors import OperatorError
from awayrun.guard.environment import NOW_VARIABLE
from awayrun.guard.machine import Machine
from awayrun.health.findings import Finding, Level
from awayrun.health.jobs import JobRecord
from awayrun.stores.armed import ArmedNights
from awayrun.stores.jobs import CALLS
from awayrun.stores.layout import NOTIFY_URLS_FILE
from awayrun.stores.nights import put_off_until, read_settings
from awayrun.system.notify.notifier import describe_channels
from awayrun.system.notify.outbox import Outbox
from awayrun.system.schedulers.choose import default_scheduler

LOW_DISK_BYTES = 1 << 30
FULL_DISK_BYTES = 100 << 20
TEST_IT = "then run: away health --test-notification"


def check_clock(machine: Machine, records: list[JobRecord]) -> list[Finding]:
    places = [f"the job {record.label}" for record in records if record.pinned]
    if os.environ.get(NOW_VARIABLE):
        places.append("this environment")
    if not places and any(
        call.pinned for call in machine.jobs.events(CALLS, float("inf"), at_least=1)
    ):
        places.append("the latest guarded call")
    if not places:
        return [Finding("clock", "fine", f"{NOW_VARIABLE} is not set")]
    summary = f"{NOW_VARIABLE} stops the breaker's clock in {' and '.join(places)}"
    return [Finding("clock", "warning", summary, f"It is for tests: unset {NOW_VARIABLE} there.")]


def check_notifier(home: str) -> list[Finding]:
    set_up = f"Put an Apprise URL in ~/{NOTIFY_URLS_FILE}, {TEST_IT}"
    try:
        channels = describe_channels()
    except OperatorError as error:
        return [Finding("notifier", "broken", str(error), f"Mend that, {TEST_IT}")]
    waiting = list(Outbox(home).messages().values())
    stuck = [message for message in waiting if message.trouble] if channels else waiting
    summary = ", ".join(channels) or "nothing can deliver a notification"
    if stuck:
        summary += f"; {len(stuck)} undelivered, the latest: {stuck[-1].title}"
    if not channels:
        return [Finding("notifier", "warning", summary, set_up)]
    if stuck:
        fix = f"Mend this: {stuck[-1].trouble}. They are retried for a week."
        return [Finding("notifier", "warning", summary, fix)]
    return [Finding("notifier", "fine", summary)]


def check_scheduler() -> list[Finding]:
    summary, _, fix = default_scheduler().standstill().partition("; ")
    return [Finding("scheduler", "warning", summary, fix)] if summary else []


def check_disk(machine: Machine) -> list[Finding]:
    free = machine.files.free_bytes(machine.circuit.path)
    return [_disk_finding("disk", free, os.path.dirname(machine.circuit.path))]


def check_nights(machine: Machine) -> list[Finding]:
    armed = ArmedNights(machine.home, machine.files)
    findings = []
    for env_path in armed.list():
        if machine.files.modified_at(env_path) is not None:
            findings += _check_night(machine, env_path)
    return findings or [Finding("nights", "fine", "none armed")]


def _check_night(machine: Machine, env_path: str) -> list[Finding]:
    name = f"night {os.path.dirname(env_path)}"
    resume = f"away watchdog {quote(env_path)}"
    try:
        settings = read_settings(machine.files, machine.clock, env_path, os.environ)
    except OperatorError as error:
        return [Finding(name, "broken", str(error), f"Mend that, then run: {resume}")]
    places = Places(settings)
    if machine.files.modified_at(places.stop) is not None:
        return []
    stop = format_moment(settings.stop_at, machine.clock.zone)
    if machine.locks.is_held(places.instance_lock):
        finding = Finding(name, "fine", f"its watchdog is alive; hard stop {stop}")
    elif start := put_off_until(machine.files, machine.clock, settings):
        finding = Finding(name, "fine", f"starts at {format_moment(start, machine.clock.zone)}")
    else:
        purpose = "To resume" if machine.clock.now() < settings.stop_at else "To get its report"
        summary = f"armed until {stop}, but its watchdog is dead"
        finding = Finding(name, "broken", summary, f"{purpose}: {resume}")
    disk = _disk_finding(name, machine.files.free_bytes(settings.scratch), settings.scratch)
    return [finding] if disk.level == "fine" else [finding, disk]


def _disk_finding(name: str, free: int, folder: str) -> Finding:
    summary = f"{free / (1 << 30):.1f} GiB free"
    if free >= LOW_DISK_BYTES:
        return Finding(name, "fine", summary)
    level: Level = "broken" if free < FULL_DISK_BYTES else "warning"
    return Finding(name, level, summary, f"Free some space on the disk that holds {folder}")
