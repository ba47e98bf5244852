"""The watchdog on real ports."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from awayrun.config.places import Places
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.git.workspace import GitWorkspace
from awayrun.guard.program import is_guard
from awayrun.layout import STATE_FILE
from awayrun.night.journal import Log, read_state
from awayrun.night.loop import run_night
from awayrun.nights import ArmedNight, ArmedNights
from awayrun.ports.bundle import Ports
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import SystemNotifier
from awayrun.system.processes.port import SystemProcesses
from awayrun.system.waiter import NoSleepClock, NoSleepWaiter, SystemWaiter
from awayrun.system.wake_lock import keep_awake

Echo = Callable[[str], None] | None


class Unsent:
    """A dry run's notifier."""

    def __init__(self, log: Log) -> None:
        self._log = log

    def send(self, title: str, body: str, key: str = "") -> None:
        with suppress(OSError):
            self._log.say(f"dry run, not sent: {title}")


def shared_circuit_path() -> str:
    return f"{os.path.expanduser('~')}/{STATE_FILE}"


def print_line(line: str) -> None:
    # A terminal that has gone away must not stop the night.
    with suppress(OSError):
        print(line, flush=True)


def refuse_real_claude(claude: str) -> None:
    stub, real = shutil.which(claude), shutil.which("claude")
    is_real = stub and (is_guard(stub) or (real and os.path.samefile(stub, real)))
    if not os.environ.get("CLAUDE") or is_real:
        raise OperatorError(
            "AWAY_NO_SLEEP=1 skips every wait, so it needs a stub: set CLAUDE in the environment"
            " to something other than the real claude or the guard, such as CLAUDE=awaysim-claude"
        )


def armed_nights() -> ArmedNights:
    """What `away health` and `away disarm --all` look after."""
    return ArmedNights(os.path.expanduser("~"), SystemFiles())


def work_night(night: ArmedNight, echo: Echo) -> int:
    settings, places = night.settings, Places(night.settings)
    if settings.away_no_sleep:
        refuse_real_claude(settings.claude)
    ports = _ports(settings, echo)
    with _ctrl_c_stops(places), ExitStack() as awake:
        if not settings.away_no_sleep and not ports.locks.is_held(places.instance_lock):
            wake_lock = awake.enter_context(keep_awake())
            with suppress(OSError):
                Log(ports.files, ports.clock, places.log, echo).say(f"wake lock {wake_lock}")
                armed_nights().remember(night.env_path)
        status = run_night(settings, ports, echo)
    if os.path.exists(places.stop):
        armed_nights().forget(night.env_path)
    return status


def _ports(settings: Settings, echo: Echo) -> Ports:
    files, places = SystemFiles(), Places(settings)
    workspace = GitWorkspace(settings.worktree, settings.run_dir, settings.scratch)
    shared = (files, SystemLocks(), SystemProcesses())
    if not settings.away_no_sleep:
        clock = SystemClock()
        waiter, notifier = SystemWaiter(clock), SystemNotifier()
        notifier.retry()
        return Ports(clock, *shared, waiter, workspace, notifier, shared_circuit_path())
    ahead = NoSleepClock()
    # A restarted dry run goes on from the time that it had reached.
    ahead.skip(read_state(files, places.journal).updated_at - ahead.now())
    unsent = Unsent(Log(files, ahead, places.log, echo))
    return Ports(ahead, *shared, NoSleepWaiter(ahead), workspace, unsent, places.dry_run_circuit)


@contextmanager
def _ctrl_c_stops(places: Places) -> Iterator[None]:
    """The first lets the running rows finish. The second interrupts them, and keeps their work."""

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
