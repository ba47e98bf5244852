"""A night's scheduled task: registering it, each of its firings, and removing it."""

import sys
import time

from awayrun.arming.live import armed_nights, print_line, work_night
from awayrun.arming.login import check_login
from awayrun.config.places import Places
from awayrun.errors import OperatorError
from awayrun.night.journal import last_lines, read_state
from awayrun.nights import ArmedNight, must_stop
from awayrun.ports.scheduler import Task
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.schedulers.records import task_environment
from awayrun.system.wake_lock import keep_awake

INTERVAL_MIN = 15
PREFLIGHT_WAIT_SECONDS = 90
POLL_SECONDS = 0.1
# The firing that finds the report written removes the task. This is for when none ever does.
OVERTIME_SECONDS = 6 * 3600
PASSED = b"passed\n"


def task_name(night: ArmedNight) -> str:
    return default_scheduler().name_for(night.usual_task_name, night.folder)


def task_for(
    night: ArmedNight, interval_min: float = INTERVAL_MIN, starts_in: float = 0, wake: bool = False
) -> Task:
    later = ("--not-before", f"{time.time() + starts_in:.0f}") if starts_in else ()
    return Task(
        task_name(night),
        [sys.executable, "-P", "-m", "awayrun", "watchdog", "--scheduled", *later, night.env_path],
        night.folder,
        task_environment(),
        f"{night.settings.scratch}/task.log",
        every_seconds=interval_min * 60,
        until=night.settings.stop_at + OVERTIME_SECONDS,
        first_in_seconds=interval_min * 60,
        wake_machine=wake,
        description=f"the watchdog of {night.usual_task_name}",
    )


def register(night: ArmedNight, task: Task) -> None:
    """Returns once a firing has passed its preflight. If it has not, no task is left."""
    scheduler, files, path = default_scheduler(), SystemFiles(), Places(night.settings).preflight
    files.remove(path)
    task = task._replace(name=task_name(night))  # It may have been taken during the bootstrap.
    scheduler.install(task)
    try:
        armed_nights().remember(night.env_path)
        scheduler.start_now(task.name)
        deadline = time.monotonic() + PREFLIGHT_WAIT_SECONDS
        while not (verdict := files.read(path)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        if verdict != PASSED:
            problem = verdict.decode().strip() if verdict else f"nothing started; see {task.log}"
            raise OperatorError(
                f"under {scheduler.name}, {problem}\nThe task is removed. To work this night from"
                f" here instead: {night.watchdog_command}"
            )
    except BaseException:
        unregister(night)
        raise


def unregister(night: ArmedNight) -> None:
    armed_nights().forget(night.env_path)
    default_scheduler().remove(task_name(night))


def fire(night: ArmedNight, not_before: float) -> int:
    files, settings, places = SystemFiles(), night.settings, Places(night.settings)
    if files.read(places.preflight) != PASSED and not must_stop(files, SystemClock(), settings):
        try:
            check_login(settings, night.checkout)
        except OperatorError as error:
            files.write(places.preflight, str(error).encode())
            return 1
        files.write(places.preflight, PASSED)
    if time.time() < not_before:
        with keep_awake():
            while time.time() < not_before and not must_stop(files, SystemClock(), settings):
                time.sleep(1)
    status = work_night(night, print_line)
    has_report = read_state(files, places.journal).ended_at is not None
    if has_report and not SystemLocks().is_held(places.instance_lock):
        unregister(night)
    elif status:
        report_once(night.env_path, "".join(last_lines(files, places.log, 1)).partition(" | ")[2])
    return status


def report_once(env_path: str, trouble: str) -> None:
    """Nobody reads what a firing prints, and the next firing will meet the same trouble."""
    files, told = SystemFiles(), f"{env_path}.trouble"
    if files.read(told) != trouble.encode():
        SystemNotifier().send("awayrun: the night cannot run", f"{trouble}\nSee: away status")
        files.write(told, trouble.encode())
