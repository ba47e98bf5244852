"""One watchdog process, from its lock to its exit."""

from collections.abc import Callable
from contextlib import suppress
from math import inf

from awayrun.config.places import Places
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError, WorkspaceError
from awayrun.night.close import close_out
from awayrun.night.context import Night, marker_prefix
from awayrun.night.journal import Log
from awayrun.ports.bundle import Ports
from awayrun.watchdog.loop import work_the_queue
from awayrun.watchdog.recovery import inherit, recover

EXIT_REFUSED = 1
FIRST_RETRY_SECONDS = 1
RETRY_SECONDS = 15


def run_night(settings: Settings, ports: Ports, echo: Callable[[str], None] | None = None) -> int:
    """Returns the exit status. `echo` gets each line of the log."""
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
        # No agent may run on with nobody to stop it.
        ports.processes.kill_tree(marker_prefix(settings))
        raise
    finally:
        ports.locks.release(places.instance_lock)


def _outlast_io_errors(settings: Settings, ports: Ports, log: Log) -> int:
    """An error of the disk is handled as a crash is: start again from the journal."""
    failures, failed_at = 0, -inf
    while True:
        try:
            return _run(Night(settings, ports, log), is_retry=bool(failures))
        except (OSError, WorkspaceError) as error:
            recent = ports.clock.elapsed() - failed_at < 4 * RETRY_SECONDS
            failures, failed_at = failures + 1 if recent else 1, ports.clock.elapsed()
            with suppress(OSError):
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
    ledger = night.ledger
    if ledger.ended_at is not None and night.is_stopped():
        night.log.say(f"the night is over ({ledger.closing}); delete STOP to go on")
        return 0
    night.queue.refresh()
    under_way = ledger.started_at and ledger.ended_at is None
    if not under_way:
        _refuse_bad_start(night)
    crashed = ledger.is_up
    night.is_refused()
    _announce(night, revived=crashed and not is_retry)
    night.look_for_halt()
    recover(night, crashed)
    reason = work_the_queue(night)
    if night.halt != "shutdown":
        close_out(night, reason)
    night.journal.record("watchdog_exit")
    return ledger.exit_status


def _refuse_bad_start(night: Night) -> None:
    if night.is_refused():
        raise OperatorError(night.refusal)
    if night.files.modified_at(night.places.queue) is None:
        raise OperatorError(f"no queue at {night.places.queue}")
    if night.queue.problem:
        raise OperatorError(night.queue.problem)
    if not night.processes.find(night.settings.claude):
        raise OperatorError(f"CLAUDE={night.settings.claude} is not a program that can be run")
    if not night.is_stopped():
        night.files.remove(night.places.stop_now)


def _announce(night: Night, revived: bool) -> None:
    ledger, workspace = night.ledger, night.workspace
    night.journal.record(
        "watchdog_up",
        pid=night.processes.pid,
        branch=ledger.branch or workspace.branch,
        base=ledger.base or workspace.tip(),
        zone=str(night.clock.zone),
        permissions=night.permissions,
        # What else away.env exports may be secret.
        settings=night.settings._asdict() | {"exported": {}, "suite": night.suite},
    )
    if not ledger.iteration and not ledger.spending:
        inherit(night)
    if ledger.ended_at is not None:
        night.journal.record("night_resumed")
    if revived:
        night.journal.record("revived")
        outlook = "is being closed" if night.is_stopped() else "goes on from where it stood"
        night.notifier.send(
            "awayrun: the watchdog died and was revived",
            f"{ledger.branch} {outlook}. See: away status",
        )
