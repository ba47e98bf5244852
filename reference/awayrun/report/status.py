"""Reads a night's status from outside, without loading rich, and gives it as lines or JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from awayrun.config.settings import Places, engine_of
from awayrun.errors import OperatorError
from awayrun.night.journal import JournalFollower, last_lines
from awayrun.night.state import POLLED_CAUSES, Launch
from awayrun.nights import ArmedNight, earlier_env_paths, name_of, put_off_until
from awayrun.outcomes import RunFacts
from awayrun.ports import Clock, Files, Locks
from awayrun.queue.file import QueueFile
from awayrun.queue.table import Queue
from awayrun.report import details
from awayrun.report.accounts import (
    AccountSummary,
    Windows,
    by_engine,
    is_priced,
    usage_of,
    utilization,
)
from awayrun.report.checks import headline_of
from awayrun.report.contents import Note, Report, flaky
from awayrun.report.rows import CARRY_OVER, LANDED, MEANINGS, RowSummary
from awayrun.report.wording import MAX_GOAL_CHARS, counted, plain, wrapped
from awayrun.text.times import duration

if TYPE_CHECKING:  # Only a night that is not over needs these, and they take long to load.
    from awayrun.account.breaker import Breaker
    from awayrun.night.pace import Forecast

State = Literal["armed", "disarmed", "working", "waiting", "closing", "dead", "over"]
Stop = Literal["STOP", "STOP_NOW"]

OUTPUT_TAIL_BYTES = 256 * 1024
FORECAST_SECONDS = 60  # A forecast is kept this long, unless the journal or the queue changes.
LABEL_COLUMNS = 13
MAX_NEEDS_SHOWN = 5
MAX_LANDED_SHOWN = 20
MAX_PHRASE_CHARS = 300
ROLE_WORDS = {
    "work": "working",
    "review": "under review",
    "probe": "probing the account",
    "closeout": "writing the summary",
    "orchestrate": "orchestrating",
}
STOP_WORDS = {
    "STOP": "Stopping: what is running may finish, and nothing more starts.",
    "STOP_NOW": "Stopping now: agents are interrupted, and their work is kept.",
}


class Status(NamedTuple):
    report: Report
    state: State
    stop: Stop | None
    activities: Mapping[int, str]  # It maps an iteration to what its running agent did last.
    windows: Mapping[str, Windows]  # By account. Those that have reset since are left out.
    next_firing: float | None
    last_log_line: str  # It is set only when no watchdog is running.
    report_path: str  # It is set once the night is over.
    starts_at: float | None  # It is set if the start was put off.
    may_go_on: bool  # It is over, but its STOP is gone and it has time left.
    builds_on: Sequence[str] = ()  # The earlier nights whose work it started from.
    breakers: Mapping[str, "Breaker"] = {}  # By account. A night that is ending has none,
    forecast: "Forecast | None" = None  # and no forecast.

    @property
    def spend(self) -> str:
        report = self.report
        cap = report.settings.night_cap_usd
        of_cap = (
            ""
            if cap is None
            else f" of ${cap:g}"
            if report.usage.tokens is None
            else f" (cap ${cap:g})"
        )
        return f"{report.cost}{of_cap}{', plus what is running' if report.state.running else ''}"

    @property
    def utilization(self) -> list[str]:
        return by_engine((it, utilization(self.windows[it.account])) for it in self.report.accounts)

    @property
    def outlook(self) -> str:
        """Return the forecast in words, or nothing for a night that is ending."""
        if not self.breakers:
            return ""
        from awayrun.report.forecast import describe_forecast

        report = self.report
        return describe_forecast(self.forecast, report.settings, report.now, report.zone)

    def breaker_of(self, account: str) -> str:
        if account not in self.breakers:
            return ""
        from awayrun.account.breaker import describe

        holds = [
            f"open ({describe(hold)}) until "
            + (self.report.at(hold.until) if hold.stated else "a probe passes")
            for hold in self.breakers[account].holds
        ]
        return "; ".join(holds) or "closed"

    @property
    def hard_stop(self) -> str:
        report, at = self.report, self.report.settings.stop_at
        return (
            f"{report.at(at)}, {f'in {duration(at - report.now)}' if at > report.now else 'passed'}"
        )

    def progress_of(self, launch: Launch) -> str:
        has_lanes = max(self.report.settings.lanes, self.report.state.lanes, launch.lane) > 1
        where = f" on {engine_of(launch.account)}" * self.report.names_engines
        where += f" in lane {launch.lane}" if launch.lane and has_lanes else ""
        words = f"{ROLE_WORDS[launch.role]}{where}, {duration(self.report.now - launch.started_at)}"
        activity = self.activities.get(launch.iteration)
        return f"{words}: {activity}" if activity else words


class StatusReader:
    def __init__(
        self,
        night: ArmedNight,
        files: Files,
        clock: Clock,
        locks: Locks,
        next_firing: Callable[[], float | None] | None = None,
        has_unmerged: Callable[[], bool | None] = lambda: None,
        has_moved: Callable[[str], bool] = lambda commit: False,
        circuit_path: str = "",
    ) -> None:
        self._has_moved, self._circuit_path = has_moved, circuit_path
        self._foreseen: tuple[object, Forecast | None] = None, None
        self._next_firing, self._has_unmerged = next_firing, has_unmerged
        self.files, self.places = files, Places(night.settings)
        self._night, self._clock, self._locks = night, clock, locks
        self._journal = JournalFollower(files, self.places.journal)
        self._queue_file = QueueFile(files, clock, self.places.queue, self.places.queue_lock)
        self._queue: Queue | None = None  # The last one that could be read.
        self._report: Report | None = None
        self._outputs: dict[int, tuple[float | None, RunFacts]] = {}

    def report(self, is_watchdog: bool = False) -> Report:
        """Return the report so far. `is_watchdog` means that this process runs the night."""
        # The lock is read first, so that a watchdog that ends meanwhile is never seen as dead.
        is_alive = is_watchdog or self._locks.is_held(self.places.instance_lock)
        has_news, state = self._journal.catch_up(), self._journal.state
        queue, problem = self._queue, ""
        try:
            self._queue = self._queue_file.read()
        except OperatorError as error:
            problem = str(error)
        # A dry run's clock is ahead of ours.
        now, report = max(self._clock.now(), state.updated_at), self._report
        is_same = report and (report.is_alive, report.queue_problem) == (is_alive, problem)
        if report is None or not is_same or has_news or queue is not self._queue:
            # A live watchdog keeps the settings that it started with.
            is_ruled_by_journal = state.settings and (is_alive or state.closing)
            self._report = report = Report(
                state,
                self._queue.rows if self._queue else (),
                now,
                self._clock.zone,
                problem,
                is_alive=is_alive,
                settings=None if is_ruled_by_journal else self._night.settings,
                has_unmerged=self._has_unmerged,
                has_moved=self._has_moved,
            )
        report.now = now
        return report

    def status(self, is_watchdog: bool = False) -> Status:
        report, places = self.report(is_watchdog), self.places
        stop: Stop | None = None
        if self._exists(places.stop):
            stop = "STOP_NOW" if self._exists(places.stop_now) else "STOP"
        state = _state_of(report, stop)
        running = report.state.running if report.is_alive else {}
        self._outputs = {number: self._output_of(launch) for number, launch in running.items()}
        is_ahead = state in ("armed", "working", "waiting", "dead") and not stop
        breakers, forecast = self._look_ahead(report) if is_ahead else ({}, None)
        windows = {each.account: each.windows for each in report.accounts}
        for account, breaker in breakers.items():
            windows[account].update(breaker.running_windows())
        for number, (_, facts) in self._outputs.items():
            windows[running[number].account].update(facts.windows)
        paths = (places.report, places.stray_report) if state == "over" else ()
        reports = {path: at for path in paths if (at := self.files.modified_at(path)) is not None}
        return Status(
            report,
            state,
            None if state == "over" else stop,
            {iteration: facts.activity for iteration, (_, facts) in self._outputs.items()},
            {
                account: {name: seen for name, seen in its.items() if not 0 < seen[1] <= report.now}
                for account, its in windows.items()
            },
            self._next_firing() if self._next_firing else None,
            "".join(last_lines(self.files, places.log, 1)) if state in ("armed", "dead") else "",
            max(reports, key=reports.__getitem__, default=""),
            put_off_until(self.files, self._clock, report.settings) if state == "armed" else None,
            state == "over" and not stop and report.now < report.settings.last_launch_at,
            list(map(name_of, earlier_env_paths(self.files, self._night))),
            breakers,
            forecast,
        )

    def _look_ahead(self, report: Report) -> tuple[dict[str, "Breaker"], "Forecast | None"]:
        """Return each account's breaker, and the forecast."""
        from awayrun.report.forecast import forecast_of, read_accounts, saved_pace

        settings, state, files, clock = report.settings, report.state, self.files, self._clock
        path = self.places.dry_run_circuit if settings.away_no_sleep else self._circuit_path
        start = (not state.started_at and put_off_until(files, clock, settings)) or report.now
        accounts = read_accounts(settings, state, path, files, self._locks, clock, start)
        if self._foreseen[0] != (key := (report, report.now // FORECAST_SECONDS)):
            rows, pace = self._queue.rows if self._queue else (), saved_pace(files, self.places)
            self._foreseen = key, forecast_of(settings, state, rows, pace, accounts, clock.zone)
        return {name: breaker for name, (breaker, _) in accounts.items()}, self._foreseen[1]

    def _output_of(self, launch: Launch) -> tuple[float | None, RunFacts]:
        """Return when a running agent's output last changed, and the facts in its last part."""
        path = self.places.iteration(launch.iteration, "json")
        seen_at, before = self._outputs.get(launch.iteration, (None, RunFacts()))
        if (changed_at := self.files.modified_at(path)) == seen_at:
            return seen_at, before
        from awayrun.engines.registry import BY_ACCOUNT

        tail = self.files.read(path, -OUTPUT_TAIL_BYTES) or b""
        reader = BY_ACCOUNT[launch.account].reader()
        reader.feed(tail.partition(b"\n")[2] if len(tail) == OUTPUT_TAIL_BYTES else tail)
        facts = reader.facts
        facts.activity = facts.activity or before.activity
        facts.windows = before.windows | facts.windows
        return changed_at, facts

    def _exists(self, path: str) -> bool:
        return self.files.modified_at(path) is not None


def _state_of(report: Report, stop: Stop | None) -> State:
    state = report.state
    if state.ended_at is not None:
        return "over"
    if report.is_alive:
        return "closing" if state.closing else "waiting" if state.wait else "working"
    if state.started_at:
        return "dead"
    return "disarmed" if stop else "armed"


def doing(status: Status) -> str:
    """Say in one sentence what the night is doing."""
    report, state = status.report, status.report.state
    if status.state == "over":
        return f"Over since {report.at(report.until)}: {report.reason}"
    if status.state == "closing":
        return f"Closing out: {report.reason}"
    if status.state == "dead":
        return f"Not running: its watchdog was last heard at {report.at(state.updated_at)}"
    if status.starts_at:
        return f"Armed, to start at {report.at(status.starts_at)}"
    if status.state in ("armed", "disarmed"):
        return "Armed, but not started" if status.state == "armed" else "Stopped before it started"
    if wait := state.wait:
        until = waits_until(status)
        end = f" until {report.at(until)}, {duration(until - report.now)} from now" if until else ""
        return f"Waiting{end}: {wait.why}"
    if busy := report.count("in progress"):
        return f"Working on {counted(busy, 'row')}"
    if state.running:
        return ROLE_WORDS[next(iter(state.running.values())).role].capitalize()
    return "Getting a lane ready"


def waits_until(status: Status) -> float | None:
    wait = status.report.state.wait if status.state == "waiting" else None
    if not wait or wait.cause in POLLED_CAUSES:
        return None
    return min(wait.until, status.report.settings.stop_at)


def remedy(status: Status) -> str:
    """Say how to go on with a night that has no watchdog, or return "" if it needs nothing."""
    report = status.report
    if status.state == "disarmed":
        return f"To arm its rows again: {CARRY_OVER}"
    if status.may_go_on:
        return f"It has time left. To go on: {report.commands.watchdog.line}"
    if status.state not in ("armed", "dead"):
        return ""
    command = report.commands.watchdog.line
    is_ending = status.stop or report.now >= report.settings.stop_at
    goal = "write the report" if is_ending else "go on" if status.state == "dead" else "start"
    if status.starts_at:
        return f"To start now: {command}"
    if status.next_firing:
        return f"Its task next fires at {report.at(status.next_firing)}. To {goal} now: {command}"
    return f"No task is scheduled to start it. To {goal}: {command}"


def status_lines(status: Status, width: int = 0) -> list[str]:
    """Return the status as text. With a `width`, what is said of rows is wrapped to it."""
    report, is_over = status.report, status.state == "over"
    lines = [f"Night {report.night.name} of {report.repo}", doing(status), remedy(status)]
    lines.append(STOP_WORDS[status.stop] if status.stop and report.is_alive else "")
    lines = [plain(line) for line in lines if line]
    for launch in report.state.running.values() if report.is_alive else ():
        words = f"{launch.row or launch.tag} {status.progress_of(launch)}"
        lines.append(f"  {plain(words, MAX_PHRASE_CHARS)}")
    accounts = report.accounts
    facts: dict[str, str | list[str]] = {
        "Watchdog": "" if is_over else "alive" if report.is_alive else "not running",
        "Builds on": ", ".join(status.builds_on),
        "Rows": report.tally,
        "Forecast": status.outlook,
        "Spend": status.spend,
        "Utilization": status.utilization,
        "Share": by_engine((each, each.share(report.settings)) for each in accounts),
        "Breaker": by_engine((each, status.breaker_of(each.account)) for each in accounts),
        "Hard stop": "" if is_over else status.hard_stop,
        "Next firing": report.at(status.next_firing) if status.next_firing else "",
        "Last logged": status.last_log_line,
        "Report": status.report_path,
    }
    lines.append("")
    for name, value in facts.items():
        for index, text in enumerate(filter(None, [value] if isinstance(value, str) else value)):
            line = f"{'' if index else name:{LABEL_COLUMNS}}{plain(text)}"
            lines += [line] if name == "Report" else wrapped(line, width, LABEL_COLUMNS)
    lines += _landed(report, width)
    lines += _section("Flaky", flaky(report), width)
    # A missing watchdog has been told of above.
    needs = [note for note in report.needs() if report.commands.watchdog not in note.commands]
    lines += _section("Needs you", needs, width)
    return lines + _section("Next", report.next_steps() if is_over else (), width)


def _landed(report: Report, width: int) -> list[str]:
    """List the landed rows by standing. A long list leaves out the best proved."""
    landed = report.landed()
    lines: list[str] = []
    for standing in LANDED:
        if group := [each for each in landed[:MAX_LANDED_SHOWN] if each.standing == standing]:
            lines += "", standing.capitalize()
        for each in group:
            lines += _wrapped(f"{each.row.id} {plain(each.goal, MAX_GOAL_CHARS)}", 2, width)
            for fact in (details.landing_line(each), *details.doubts(each)):
                lines += _wrapped(str(fact), 4, width)
    if len(landed) > MAX_LANDED_SHOWN:
        lines += "", f"{len(landed) - MAX_LANDED_SHOWN} more landed; see: away report"
    return lines


def _section(heading: str, notes: Sequence[Note], width: int) -> list[str]:
    lines = ["", heading] if notes else []
    for note in notes[:MAX_NEEDS_SHOWN]:
        lines += _wrapped(f"{note.subject} {note.text}", 2, width)
        if note.goal:
            lines += _wrapped(f"Task: {plain(note.goal, MAX_GOAL_CHARS)}", 4, width)
        lines += [line for detail in note.details for line in _wrapped(str(detail), 4, width)]
        lines += [f"    {plain(command.line)}" for command in note.commands]
    if len(notes) > MAX_NEEDS_SHOWN:
        lines.append(f"  and {len(notes) - MAX_NEEDS_SHOWN} more; see: away report")
    return lines


def _wrapped(words: str, indent: int, width: int) -> list[str]:
    return wrapped(" " * indent + plain(words, MAX_PHRASE_CHARS), width, 6)


def status_record(status: Status) -> dict[str, Any]:
    """Return what `away status --json` prints. Times are epoch seconds."""
    report, state, forecast = status.report, status.report.state, status.forecast
    wait = state.wait if status.state == "waiting" else None
    return {
        "night": report.night.name,
        "repo": report.repo,
        "branch": state.branch or None,
        "builds_on": list(status.builds_on),
        "state": status.state,
        "alive": report.is_alive,
        "doing": doing(status),
        "fix": remedy(status) or None,
        "reason": state.closing or None,
        "stop_requested": status.stop,
        "started_at": state.started_at or None,
        "ended_at": state.ended_at,
        "stop_at": report.settings.stop_at,
        "next_firing": status.next_firing,
        "wait": wait and {"cause": wait.cause, "why": wait.why, "until": waits_until(status)},
        "running": [
            {
                "iteration": launch.iteration,
                "role": launch.role,
                "engine": engine_of(launch.account),
                "row": launch.row or None,
                "lane": launch.lane or None,
                "started_at": launch.started_at,
                "activity": status.activities[launch.iteration] or None,
            }
            for launch in (state.running.values() if report.is_alive else ())
        ],
        "spend_usd": round(state.spent_usd, 6),
        "spend_is_estimated": report.is_estimated,
        "tokens": report.usage.tokens,
        "utilization": _windows_record(status.windows[report.accounts[0].account]),
        "accounts": {each.engine: _account_record(status, each) for each in report.accounts},
        "forecast": forecast
        and {
            "rows": forecast.rows,
            "rows_left": forecast.rows_left,
            "until": round(forecast.until),
            "week_shares": {engine_of(name): part for name, part in forecast.week_shares.items()},
        },
        "counts": {standing: report.count(standing) for standing in MEANINGS},
        "rows": [_row_record(summary) for summary in report.summaries],
        "flaky": [
            {"command": command, "tests": list(tests)} for command, tests in state.flaky.items()
        ],
        "final_checks_due": report.final_checks_due(),
        "queue_problem": report.queue_problem or None,
        "report": status.report_path or None,
    }


def _windows_record(windows: Windows) -> dict[str, Any]:
    return {name: {"used": used, "resets_at": at or None} for name, (used, at) in windows.items()}


def _account_record(status: Status, summary: AccountSummary) -> dict[str, Any]:
    settings, usage = status.report.settings, usage_of(summary.launches)
    breaker, has_prices = status.breakers.get(summary.account), is_priced(summary.account)
    return {
        "spend_usd": round(usage.usd, 6) if has_prices else None,
        "tokens": None if has_prices else usage.tokens or 0,
        "utilization": _windows_record(status.windows[summary.account]),
        "week_used": summary.week_used,
        "night_share": settings.night_share_pct / 100 or None,
        "weekly_reserve": settings.weekly_reserve_pct / 100,
        "holds": breaker
        and [{"kind": it.kind, "scope": it.scope, "until": it.until} for it in breaker.holds],
    }


def _row_record(summary: RowSummary) -> dict[str, Any]:
    record, check, work = summary.record, summary.last_check, summary.last_work
    landed = summary.result if summary.has_landed else None
    is_left = summary.standing in ("blocked", "unfinished")
    return {
        "id": summary.row.id,
        "item": summary.row.item,
        "standing": summary.standing,
        "why": summary.why or None,
        "worked_by": summary.worked_by or None,
        "reviewed_by": summary.reviewed_by or None,
        "proof": details.proof_of(summary) or None,
        "files": list(landed.files) if landed and landed.files else None,
        "file_count": (landed.file_count or None) if landed else None,
        "not_proved": list(landed.doubts) if landed and landed.doubts else None,
        "review_note": (record.review_notes or None) if record else None,
        "broken_by": summary.culprits or None,
        "failure": (headline_of(check) or None) if check else None,
        "left": (work.answer.follow_on or work.summary or None) if work and is_left else None,
    }
