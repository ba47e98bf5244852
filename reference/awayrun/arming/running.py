"""Runs an armed night on the real ports, keeps its scheduled task, and disarms it.

The scheduler starts the task at intervals, and each such start is a firing. A firing starts the
watchdog unless one is live, restarts it if it dies, and removes the task once the night is over.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from awayrun import history
from awayrun.arming.engines import engines_of, examine, refuse_real_engines, trial_problem
from awayrun.arming.scratch import make_room, prepare_scratch
from awayrun.config.settings import Places, Settings, account_of
from awayrun.engines.registry import LOGIN_VARIABLES
from awayrun.errors import OperatorError
from awayrun.git.workspace import GitWorkspace
from awayrun.layout import STATE_FILE
from awayrun.night.context import Night
from awayrun.night.journal import Log, last_lines, read_state
from awayrun.night.loop import run_night
from awayrun.night.runtime import marker_prefix
from awayrun.nights import ArmedNight, ArmedNights, must_stop, read_settings
from awayrun.ports import Ports, Task
from awayrun.system.clock import SystemClock
from awayrun.system.confinement import sandbox_problem
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier
from awayrun.system.processes.port import SystemProcesses
from awayrun.system.schedulers import restart
from awayrun.system.schedulers.port import default_scheduler
from awayrun.system.schedulers.records import TaskRecords, default_folder, key_of, task_environment
from awayrun.system.waiter import NoSleepClock, NoSleepWaiter, SystemWaiter
from awayrun.system.wake_lock import keep_awake, try_wake_lock
from awayrun.text.times import format_moment

Echo = Callable[[str], None] | None
INTERVAL_MIN = 1
LOGIN_WAIT_SECONDS = 90
POLL_SECONDS = 0.1
# The firing that finds the report removes the task. If none does, it expires this long afterwards.
OVERTIME_SECONDS = 6 * 3600
PASSED = b"passed\n"
EXIT_WAIT_SECONDS = 30
LOG_LINES_SHOWN = 5
MORNING_CHECKS_SECONDS = 24 * 3600


class DryRunNotifier:
    """A notifier that logs each notification and sends none."""

    def __init__(self, log: Log) -> None:
        self._log = log

    def send(self, title: str, body: str, key: str = "") -> None:
        with suppress(OSError):
            self._log.say(f"dry run, not sent: {title}")


class SilentNotifier:
    """A notifier for a command whose user is at the terminal, and so needs no notification."""

    def send(self, title: str, body: str, key: str = "") -> None:
        pass


def shared_circuit_path() -> str:
    return f"{os.path.expanduser('~')}/{STATE_FILE}"


def print_line(line: str) -> None:
    # A terminal that has gone away must not stop the night.
    with suppress(OSError):
        print(line, flush=True)


def armed_nights() -> ArmedNights:
    """Return this user's list of armed nights."""
    return ArmedNights(os.path.expanduser("~"), SystemFiles())


def work_night(night: ArmedNight, echo: Echo) -> int:
    """Run the night's watchdog in this process, and return its exit code."""
    settings, places = night.settings, Places(night.settings)
    if settings.away_no_sleep:
        refuse_real_engines(settings)
    with suppress(OSError):  # The watchdog reports a folder that cannot be written.
        prepare_scratch(settings.scratch)
    ports = _ports(settings, echo)
    with _ctrl_c_stops(places), ExitStack() as awake:
        if not settings.away_no_sleep and not ports.locks.is_held(places.instance_lock):
            wake_lock = awake.enter_context(keep_awake())
            with suppress(OSError):
                Log(ports.files, ports.clock, places.log, echo).say(f"wake lock {wake_lock}")
                armed_nights().remember(night.env_path)
            settings = _without_broken_engines(night, ports, echo)
        status = run_night(settings, ports, echo)
    if os.path.exists(places.stop):
        armed_nights().forget(night.env_path)
        if not settings.away_no_sleep:
            with suppress(OSError, OperatorError):  # `away clean` saves it again.
                history.save(history.summarize(night))
    return status


def _without_broken_engines(night: ArmedNight, ports: Ports, echo: Echo) -> Settings:
    """Try the engines again, since an update may have broken one. Refuse if none is left."""
    settings, places = night.settings, Places(night.settings)
    if not any(map(account_of, settings.engines)):
        return settings
    state = read_state(ports.files, places.journal)
    if state.ended_at is not None and must_stop(ports.files, ports.clock, settings):
        return settings
    for engine in engines_of(settings, night.checkout):
        if problem := trial_problem(settings, engine, settings.permissions or "sandbox"):
            left = tuple(name for name in settings.engines if name != engine.name)
            if not left or any(run.account == engine.account for run in state.running.values()):
                # A night that must stop gives no row to the engine, and still owes its report.
                if must_stop(ports.files, ports.clock, settings):
                    continue
                raise OperatorError(problem)
            settings, title = (
                settings._replace(engines=left),
                f"the night goes on without {engine.name}",
            )
            with suppress(OSError):
                Log(ports.files, ports.clock, places.log, echo).say(f"{title}: {problem}")
            ports.notifier.send(f"awayrun: {title}", problem)
    return settings


@contextmanager
def reopened(night: ArmedNight, echo: Echo) -> Iterator[Night]:
    """Open a finished night to run checks in its lanes. The caller holds its instance lock."""
    settings = night.settings._replace(stop_at=time.time() + MORNING_CHECKS_SECONDS)
    places = Places(settings)
    ports = _ports(settings, echo)._replace(notifier=SilentNotifier())
    # A command that was killed may have left a check running, or a lane locked.
    ports.processes.kill_tree(marker_prefix(settings))
    ports.workspace.recover()
    try:
        yield Night(settings, ports, Log(ports.files, ports.clock, places.log, echo), is_over=True)
    finally:
        ports.processes.kill_tree(marker_prefix(settings))


def _ports(settings: Settings, echo: Echo) -> Ports:
    files, places = SystemFiles(), Places(settings)
    workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
    shared = (files, SystemLocks(), SystemProcesses())
    if not settings.away_no_sleep:
        clock = SystemClock()
        waiter, notifier = SystemWaiter(clock), SystemNotifier()
        notifier.retry()
        return Ports(clock, *shared, waiter, workspace, notifier, shared_circuit_path(), os.environ)
    ahead = NoSleepClock()
    # A restarted dry run goes on from the time that it had reached.
    ahead.skip(read_state(files, places.journal).updated_at - ahead.now())
    logger = DryRunNotifier(Log(files, ahead, places.log, echo))
    return Ports(
        ahead, *shared, NoSleepWaiter(ahead), workspace, logger, places.dry_run_circuit, os.environ
    )


@contextmanager
def _ctrl_c_stops(places: Places) -> Iterator[None]:
    """Make Ctrl-C stop the night after the running rows, and a second one interrupt them."""

    def stop(*_signal: object) -> None:
        flag = places.stop_now if os.path.exists(places.stop) else places.stop
        with open(flag, "a", encoding="utf-8") as file:
            file.write("Ctrl-C\n")

    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        yield
        return
    before = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def task_name(night: ArmedNight) -> str:
    return default_scheduler().name_for(night.usual_task_name, night.folder)


def task_for(
    night: ArmedNight, interval_min: float = INTERVAL_MIN, starts_in: float = 0, wake: bool = False
) -> Task:
    later = ("--not-before", f"{time.time() + starts_in:.0f}") if starts_in else ()
    python = (sys.executable, "-P", "-m")
    watchdog = ("awayrun", "watchdog", "--scheduled", "--supervised", *later, night.env_path)
    return Task(
        task_name(night),
        [*python, restart.__name__, night.settings.scratch, *python, *watchdog],
        night.folder,
        task_environment(),
        f"{night.settings.scratch}/task.log",
        every_seconds=interval_min * 60,
        until=night.settings.stop_at + OVERTIME_SECONDS,
        first_in_seconds=interval_min * 60,
        wake_machine=wake,
        description=f"the watchdog of {night.usual_task_name}",
    )


def register(night: ArmedNight, task: Task) -> list[str]:
    """Install and start the task, and return its firing's notes. If that cannot work, remove it."""
    task = task._replace(name=task_name(night))  # Another night may have taken the old name.
    restart.forget_deaths(night.settings.scratch)
    try:
        armed_nights().remember(night.env_path)
        advice = f"To work this night from here instead: {night.watchdog_command}"
        return install_and_try(task, Places(night.settings).login_check, advice)
    except BaseException:
        with suppress(OperatorError):
            unregister(night)
        raise


def install_and_try(task: Task, result_path: str, advice: str) -> list[str]:
    """Install and start a task that calls `try_as_scheduled`, and wait for its result.

    Return a note if the firing lacks a wake lock that we can have. If it cannot work at all, raise
    OperatorError, and the caller then removes the task.
    """
    scheduler, files = default_scheduler(), SystemFiles()
    files.remove(result_path)
    scheduler.install(task)
    scheduler.start_now(task.name)
    deadline = time.monotonic() + LOGIN_WAIT_SECONDS
    while not (result := files.read(result_path)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if result and result.startswith(PASSED):
        notes = result.removeprefix(PASSED).decode().splitlines()
        return [f"under {scheduler.name} {note}" for note in notes if try_wake_lock().held]
    logs = (task.log, TaskRecords(default_folder()).path(key_of(task.name), "log"))
    logged = "".join(line for log in logs for line in last_lines(files, log, 1))
    problem = result.decode() if result else f"nothing started ({logged or 'nothing was logged'})"
    lines = [f"under {scheduler.name}, {problem.strip()}"]
    if "not logged in" in problem:
        lines += [
            f"This terminal is logged in by {name}, which a scheduled task does not inherit."
            for name in LOGIN_VARIABLES
            if os.environ.get(name)
        ]
    raise OperatorError("\n".join([*lines, f"The task is removed. {advice}".strip()]))


def try_as_scheduled(settings: Settings, checkout: str, result_path: str) -> bool:
    """Try the engines, sandbox and wake lock, which a scheduler may lack where a terminal has them.

    Write the result for `install_and_try`, and return whether a night can run.
    """
    try:
        if settings.permissions == "sandbox" and (problem := sandbox_problem()):
            raise OperatorError(problem)
        list(examine(settings, checkout, settings.permissions))
    except OperatorError as error:
        SystemFiles().write(result_path, str(error).encode())
        return False
    note = "" if (lock := try_wake_lock()).held else f"the wake lock is {lock}"
    SystemFiles().write(result_path, PASSED + note.encode())
    return True


def unregister(night: ArmedNight) -> None:
    armed_nights().forget(night.env_path)
    default_scheduler().remove(task_name(night))


def fire(night: ArmedNight, not_before: float) -> int:
    """Carry out one firing of the night's task, and return its exit code."""
    files, settings, places = SystemFiles(), night.settings, Places(night.settings)
    has_passed = files.read(places.login_check, limit=len(PASSED)) == PASSED
    is_due = not has_passed and not must_stop(files, SystemClock(), settings)
    if is_due and not try_as_scheduled(settings, night.checkout, places.login_check):
        return 1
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
    """Notify the operator of a firing's trouble, but not again while it stays the same."""
    files, told = SystemFiles(), f"{env_path}.trouble"
    if files.read(told) != trouble.encode():
        SystemNotifier().send("awayrun: the night cannot run", f"{trouble}\nSee: away status")
        files.write(told, trouble.encode())


def disarm(env_path: str, now: bool) -> Iterator[str]:
    """Stop a night for good, and yield lines for the operator as it goes."""
    files, clock, locks = SystemFiles(), SystemClock(), SystemLocks()
    night = night_to_stop(env_path)
    places, task = Places(night.settings), task_name(night)
    make_room(night.settings.scratch)
    was_stopped = files.modified_at(places.stop) is not None
    if not was_stopped:
        stamp = format_moment(clock.now(), clock.zone)[:16]
        files.write(places.stop, f"disarmed {stamp}\n".encode())
    was_over = was_stopped and read_state(files, places.journal).ended_at is not None
    if now and not was_over:
        files.write(places.stop_now, b"")
    task_note = f"its task {task} is gone; " if default_scheduler().next_firing(task) else ""
    unregister(night)
    if was_over and not task_note:
        yield f"Night {night.name} of {night.checkout} is over."
        return
    deadline = time.monotonic() + (EXIT_WAIT_SECONDS if now else 0)
    while locks.is_held(places.instance_lock) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    state = read_state(files, places.journal)
    if locks.is_held(places.instance_lock):
        yield "The watchdog finishes the running row, then reports; --now interrupts the row."
    elif state.started_at and state.ended_at is None:
        yield "Its watchdog had died, so the night is closed from here (Ctrl-C interrupts a row)."
        settings = read_settings(files, clock, env_path, os.environ)
        work_night(ArmedNight(env_path, settings), None)
    yield from last_lines(files, places.log, LOG_LINES_SHOWN)
    yield f"Disarmed {night.name} of {night.checkout}: {task_note}its branch and worktree stay."


def night_to_stop(env_path: str) -> ArmedNight:
    """Return the night, with placeholder settings if its `away.env` is broken.

    Stopping needs only the scratch folder, so a typo in that file must not prevent it.
    """
    try:
        settings = read_settings(SystemFiles(), SystemClock(), env_path, os.environ)
    except (OperatorError, OSError):
        settings = Settings(worktree="", run_dir="", scratch=os.path.dirname(env_path), stop_at=0)
    return ArmedNight(env_path, settings)
