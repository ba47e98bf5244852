"""Works out what the report says, for Markdown, HTML, the status and the live view alike.

Its text is as people and models wrote it, and each view escapes that for its own medium.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

from awayrun.config.reach import Reach
from awayrun.config.settings import Places, Settings, engine_of
from awayrun.night.events import Checked
from awayrun.night.state import Launch, NightState, Wait, settings_of, unconfirmed
from awayrun.nights import ArmedNight
from awayrun.outcomes import ROWS_OWN_CAUSES
from awayrun.queue.row import Row
from awayrun.report.accounts import (
    AccountSummary,
    Usage,
    accounts_of,
    by_engine,
    is_priced,
    usage_of,
)
from awayrun.report.checks import describe_check, headline_of
from awayrun.report.details import Detail, doubts, left_to_do
from awayrun.report.rows import (
    CARRY_OVER,
    FINISHED,
    LANDED,
    MEANINGS,
    VERIFIED_WITHOUT_PROOF,
    RowSummary,
    Standing,
    Suggestion,
    Suggestions,
    is_findable,
    summarize_rows,
)
from awayrun.report.wording import counted, dollars, short_time, window_name
from awayrun.text.characters import some_of
from awayrun.text.connections import option_for
from awayrun.text.times import duration

ACCOUNT_FIXES = {
    "auth": "{engine} cannot log in; run `{log_in}`.",
    "billing": "{engine} is refused for billing; see to the account's credit or spending cap.",
}
PERMISSIONS = {
    "sandbox": "sandbox: agents and checks could write only in their lanes and WRITABLE",
    "allowlist": "allowlist: agents could run only listed commands; checks ran unconfined",
    "bypass": "bypass: agents ran with no permission checks",
}
FLAKY_MEANS = "Each of these both failed and passed on the same code."
MODELS_WORDS = "A model wrote this. Nothing checked it, and it changes none of the facts."


class Note(NamedTuple):
    subject: str  # A row's id, or empty for the night as a whole.
    text: str
    commands: Sequence[Suggestion] = ()
    goal: str = ""  # The row's goal is given where the text makes no sense without it.
    details: Sequence[Detail] = ()


class Report:
    def __init__(
        self,
        state: NightState,
        rows: Sequence[Row],
        now: float,
        zone: tzinfo,
        queue_problem: str = "",
        *,
        is_alive: bool = True,
        settings: Settings | None = None,
        has_unmerged: Callable[[], bool | None] = lambda: None,
        has_moved: Callable[[str], bool] = lambda commit: False,
        archive: str = "",
    ) -> None:
        """`settings` are needed only for a night whose journal has not begun.

        `has_unmerged` asks git whether the branch has unmerged work, or returns None if it cannot.
        `has_moved` asks git whether the branch's code has changed since a commit.
        `archive` is the folder that has the night's notes, once `away clean` has removed the rest.
        """
        self.archive = archive
        self._has_unmerged, self._has_moved = has_unmerged, has_moved
        self.state, self.now, self.zone = state, now, zone
        self.queue_problem, self.is_alive = queue_problem, is_alive
        self.settings = settings or settings_of(state)
        self.places = Places(self.settings)
        self.name = state.branch.removeprefix("away/")
        self.is_over = bool(state.closing)
        self.night = ArmedNight(f"{self.settings.scratch}/away.env", self.settings)
        self.commands = Suggestions(self.night, self.is_over, bool(archive))
        self.summaries = summarize_rows(state, rows, self.settings.max_attempts)
        groups: dict[Standing, list[RowSummary]] = {standing: [] for standing in MEANINGS}
        for summary in self.summaries:
            groups[summary.standing].append(summary)
        self.groups = {standing: group for standing, group in groups.items() if group}

    @property
    def by_id(self) -> dict[str, RowSummary]:
        return {summary.row.id: summary for summary in self.summaries}

    @property
    def repo(self) -> str:
        return self.night.checkout if is_findable(self.night) else self.settings.worktree

    @property
    def repo_name(self) -> str:
        return self.repo.rpartition("/")[2]

    @property
    def until(self) -> float:
        """Return the time that the night has reached."""
        return self.state.ended_at or (self.now if self.is_alive else self.state.updated_at)

    @property
    def reason(self) -> str:
        """Return why the night ended, or that it has not."""
        if self.is_over:
            return self.state.closing
        return "still running" if self.is_alive else "not finished, and its watchdog is not running"

    @property
    def span(self) -> str:
        began = self.state.started_at
        ends = f"{self.at(began)} to {self.at(self.until)}"
        return f"{ends} ({duration(self.until - began)}{'' if self.is_over else ' so far'})"

    @property
    def tally(self) -> str:
        counts = (f"{len(group)} {standing}" for standing, group in self.groups.items())
        return ", ".join(counts) or "no rows"

    @property
    def is_estimated(self) -> bool:
        return has_estimates(self.state)

    @cached_property
    def accounts(self) -> list[AccountSummary]:
        return accounts_of(self.state, self.settings.engines)

    @property
    def names_engines(self) -> bool:
        """Return whether an engine other than Claude Code has a part in the night."""
        return any(each.account for each in self.accounts)

    @cached_property
    def usage(self) -> Usage:
        usage = usage_of([*self.state.launches.values()])._replace(usd=self.state.spent_usd)
        has_prices = any(is_priced(each.account) for each in self.accounts)
        return usage if has_prices else usage._replace(tokens=usage.tokens or 0)

    @property
    def cost(self) -> str:
        return str(self.usage)

    @property
    def waits(self) -> list[Wait]:
        return waits_of(self.state, self.until)

    def at(self, when: float) -> str:
        return short_time(when, self.now, self.zone)

    def count(self, *standings: Standing) -> int:
        return sum(len(self.groups.get(standing, ())) for standing in standings)

    def meaning(self, standing: Standing) -> str:
        is_old = any(summary.predates_proofs for summary in self.groups.get(standing, ()))
        return VERIFIED_WITHOUT_PROOF if is_old and standing == "verified" else MEANINGS[standing]

    def landed(self) -> list[RowSummary]:
        """Return the rows whose work is on the branch, those least to be trusted first."""
        groups = (self.groups.get(standing, ()) for standing in reversed(LANDED))
        return [summary for group in groups for summary in group if summary.has_landed]

    def final_checks_due(self) -> list[str]:
        """Return the verified and reviewed rows whose check has not run on the branch's tip."""
        rows = [each.record for each in self.landed() if each.record and each.record.is_proved]
        return [row.id for row in unconfirmed(rows, self._has_moved)]

    def needs(self) -> list[Note]:
        """Return what only the operator can settle, the most pressing first."""
        commands = self.commands
        blocked = [
            Note(each.row.id, each.why, [commands.go_on(each)], each.goal, left_to_do(each))
            for each in self.groups.get("blocked", ())
        ]
        flagged: list[Note] = []
        doubtful: list[Note] = []
        for each in self.summaries:
            if warnings := each.warnings:
                text = " ".join(warnings)
                note = Note(each.row.id, text, commands.for_row(each), each.goal, doubts(each))
                (flagged if each.result and each.result.flags else doubtful).append(note)
        notes = [*self._troubles(), *self._demotions(), *flagged, *blocked, *doubtful]
        return [note._replace(commands=()) for note in notes] if self.archive else notes

    def next_steps(self) -> list[Note]:
        if not self.is_over:
            return []
        if self.archive:
            return [Note("", f"The night has been cleaned up. Its notes are in {self.archive}")]
        steps, branch, has_unmerged = [], self.state.branch, self._has_unmerged()
        landed, left = self.landed(), self.count("unfinished", "answered", "untouched")
        if landed and has_unmerged is not False:
            steps.append(Note("", self._before_merge(landed), [self.commands.merge]))
        elif has_unmerged:
            steps.append(Note("", f"{branch} has unmerged changes.", [self.commands.merge]))
        elif landed and not left and not self.count("blocked"):
            steps.append(Note("", f"{branch} is merged.", [self.commands.clean]))
        if left:
            carry = Suggestion("Queue again", CARRY_OVER)
            steps.append(Note("", f"{counted(left, 'row')} left for another night.", [carry]))
        return steps

    def _before_merge(self, landed: Sequence[RowSummary]) -> str:
        counts = Counter(summary.standing for summary in reversed(landed))
        kinds = ", ".join(f"{count} {standing}" for standing, count in counts.items())
        text = f"{counted(len(landed), 'row')} landed on {self.state.branch}: {kinds}."
        if due := self.final_checks_due():
            text += (
                f" The final checks of {counted(len(due), 'row')} have not run on its last commit,"
                " so `away merge` will run them first."
            )
        return text

    def _demotions(self) -> list[Note]:
        notes, by_id = [], self.by_id
        for summary in (each for each in self.landed() if each.demotion):
            culprits = [by_id[name] for name in summary.culprits if name in by_id]
            commands = self.commands.for_row(summary)
            if kept := [each for each in culprits if each.has_landed]:
                names = some_of([each.row.id for each in kept])
                step = (
                    f"drop {names} to get this row's work back, or merge to keep the later change"
                )
                commands = [line for each in kept for line in self.commands.against(each)]
            elif culprits:
                step = "you have dropped what broke it, so `away merge` will check it again"
            elif summary.standing == "broken":
                step = "mend or revert that commit, or drop this row"
            else:
                step = "read its change, and drop it unless you trust it"
            text = f"is now {summary.standing}: {summary.demotion}"
            notes.append(Note(summary.row.id, text, commands, summary.goal, [Detail("Next", step)]))
        return notes

    def _troubles(self) -> list[Note]:
        state, notes = self.state, []
        if state.ended_at is None and not self.is_alive:
            text = f"The watchdog was last heard at {self.at(state.updated_at)}."
            notes.append(Note("", text, [self.commands.watchdog]))
        is_failing = self.is_over and state.failures >= self.settings.fail_max
        if state.fatal or state.exit_status or is_failing:
            notes.append(Note("", self._breakdown()))
        for each in self.accounts:
            if (last := each.last_launch) and last.kind in ACCOUNT_FIXES:
                from awayrun.engines.registry import LOGIN_COMMANDS

                words = {"engine": each.engine, "log_in": LOGIN_COMMANDS[each.engine]}
                said = f"At {self.at(last.started_at)} it said: {last.reason}"
                notes.append(Note("", f"{ACCOUNT_FIXES[last.kind].format_map(words)} {said}"))
        if self.queue_problem:
            text = f"The queue cannot be read, so rows may be missing here: {self.queue_problem}"
            notes.append(Note("", text, [self.commands.read_queue]))
        if state.baseline and (missing := state.baseline.missing):
            notes.append(Note("", f"The suite could not run, so it protected no row: {missing}"))
        before, after = state.baseline, state.final_suite
        if before and before.passed and after and not after.passed:
            text = "The suite passed at the start and fails on the night's result"
            notes.append(
                Note("", f"{text}: {said}" if (said := headline_of(after)) else f"{text}.")
            )
        return notes

    def _breakdown(self) -> str:
        crashed = [launch for launch in self.state.launches.values() if has_crashed(launch)]
        last = f" (last: {crashed[-1].reason})" if crashed and not self.state.fatal else ""
        return f"The night could not go on{last}. Its log is {self.places.log}"


def waits_of(state: NightState, until: float) -> list[Wait]:
    """Return the night's waits, with the current one cut off at `until`."""
    return [*state.waits, state.wait.cut_at(until)] if state.wait else state.waits


def has_estimates(state: NightState) -> bool:
    return any(launch.estimated for launch in state.launches.values())


def has_crashed(launch: Launch) -> bool:
    """Return whether the agent died or hung, as opposed to being stopped."""
    is_dead = launch.ended_at is not None and launch.kind in ("killed", "error")
    return is_dead and launch.cause in (*ROWS_OWN_CAUSES, "lost")


def headline(report: Report) -> str:
    """Say how many of the rows that were this night's to do are verified."""
    total = len(report.summaries) - report.count("done otherwise")
    if not total:
        return "There was nothing to do"
    shown: tuple[Standing, ...] = ("reviewed", "accepted", "broken")
    others = (f", {report.count(each)} {each}" for each in shown if report.count(each))
    return f"{report.count('verified')} of {counted(total, 'row')} verified{''.join(others)}"


def describe_launch(launch: Launch) -> str:
    engine = f" on {launch.account}" if launch.account else ""
    what = f"{launch.tag} {launch.role}{engine}{', resumed' if launch.resumed else ''}"
    if launch.ended_at is None:
        return f"{what}: running"
    cost = usage_of([launch])
    ending = launch.reason or ("ended normally" if launch.kind == "ok" else launch.kind)
    return f"{what}, {duration(launch.seconds)}, {cost}: {ending}"


def effort(report: Report, summary: RowSummary) -> list[str]:
    record = summary.record
    if not record or not record.launches:
        return []
    words = [
        counted(record.attempts, "attempt"),
        str(summary.usage),
    ]
    if report.names_engines and summary.worked_by:
        words.append(f"worked by {', then '.join(summary.worked_by)}")
    if report.names_engines and summary.reviewed_by:
        words.append(f"reviewed by {summary.reviewed_by}")
    if record.review in ("approved", "sent back"):
        words.append(f"{record.review} in review")
    return words


def flaky(report: Report) -> list[Note]:
    """Name each command that both failed and passed on the same code, with its tests."""
    notes, baseline = [], report.state.baseline
    for command, tests in report.state.flaky.items():
        rows = [row.id for row in report.state.rows.values() if row.queued.check == command]
        is_suite = not rows or (baseline and baseline.command == command)
        who = "The suite" if is_suite else f"The check of {some_of(rows)}"
        named = f" in {some_of(tests)}" if tests else ""
        notes.append(Note("", f"{who} is flaky{named}.", details=[Detail("Command", command)]))
    return notes


def closeout_summary(report: Report) -> str:
    launch = report.state.closeout
    return launch.summary if launch and launch.kind == "ok" else ""


def closeout_trouble(report: Report) -> str:
    """Say why the close-out gave no summary, or return "" if nothing went wrong."""
    launch = report.state.closeout
    if not launch or launch.ended_at is None or closeout_summary(report):
        return ""
    what = "gave no summary" if launch.kind == "ok" else f"failed ({launch.reason or launch.kind})"
    return f"The close-out {what}. The rest of this report comes from the journal and is whole."


def findings(report: Report) -> list[Note]:
    found = (
        Note(launch.row or launch.tag, f"{where}: {what}" if where and what else where or what)
        for launch in report.state.launches.values()
        for where, what in launch.answer.findings
    )
    return list(dict.fromkeys(found))


def denied_connections(report: Report) -> list[Note]:
    """Return each connection that the sandbox denied, with who tried it and how to allow it."""
    state, settings = report.state, report.settings
    if state.permissions != "sandbox":
        return []
    checks = [check for record in state.rows.values() for check in record.checks]
    checks += filter(None, (state.baseline, state.final_suite))
    attempts = [(_runner_of(check), check.refused) for check in checks]
    attempts += [
        (f"{launch.row}'s agent" if launch.row else "the close-out", launch.refused)
        for launch in state.launches.values()
    ]
    reach = Reach(settings.allow_port, settings.allow_host)
    tried_by: dict[str, dict[str, None]] = defaultdict(dict)
    for who, connections in attempts:
        for connection in reach.denied(connections):
            tried_by[connection][who] = None
    return [
        Note(
            connection,
            f"was denied to {some_of(list(who))}",
            [Suggestion("To allow it, arm with", option_for(connection))],
        )
        for connection, who in tried_by.items()
    ]


def _runner_of(check: Checked) -> str:
    return "the suite" if "suite" in check.purpose else f"{check.row}'s check"


def decisions(report: Report) -> list[Note]:
    notes = []
    for summary in report.summaries:
        row_id = summary.row.id
        for what, undo in summary.record.decisions if summary.record else ():
            if summary.standing == "dropped":
                notes.append(Note(row_id, f"{what} (undone: you dropped the row)"))
            elif undo and undo != f"away drop {row_id}":
                notes.append(Note(row_id, f"{what} (to undo: {undo})"))
            elif summary.commits:
                undoing = [] if report.archive else [report.commands.drop(row_id)]
                notes.append(Note(row_id, what, undoing))
            else:
                notes.append(Note(row_id, f"{what} (nothing has landed, so nothing to undo)"))
    return notes


def proposals(report: Report) -> list[Note]:
    notes = [
        Note(summary.row.id, f"{title}: {body}")
        for summary in report.summaries
        if (result := summary.result)
        for title, body in result.proposals
    ]
    if launch := report.state.closeout:
        notes += [Note("close-out", f"{title}: {body}") for title, body in launch.answer.proposals]
        for row in launch.answer.rows:
            if row.item and row.check and row.tier == 1:
                notes.append(Note("close-out", f"Next row: {row.item}", [report.commands.add(row)]))
            elif row.item:
                notes.append(Note("close-out", f"For your judgement: {row.item}"))
    return notes


def numbers(report: Report) -> list[tuple[str, str, str]]:
    """Return each metric's name, its value before the night and its value after."""
    state, earlier = report.state, report.count("done otherwise")
    before, after = state.baseline, state.final_suite
    table = [
        ("Rows done", str(earlier), str(earlier + report.count(*FINISHED))),
        ("Rows verified", "0", str(report.count("verified"))),
    ]
    table += [(f"Rows {each}", "0", str(n)) for each in LANDED[1:] if (n := report.count(each))]
    if before:
        table.append(("Suite", _suite_state(before), _suite_state(after)))
    return [
        *table,
        ("Tests passed", _tests_passed(report, before), _tests_passed(report, after)),
        ("Iterations", "0", str(state.iteration)),
        ("Cost", dollars(0) if report.usage.tokens is None else "0", report.cost),
    ]


def _suite_state(check: Checked | None) -> str:
    return "not run" if not check else "passed" if check.passed else "failed"


def _tests_passed(report: Report, check: Checked | None) -> str:
    counts = check.counts if check else None
    if check and not counts and any(summary.predates_proofs for summary in report.summaries):
        from awayrun.project.runners import count_tests  # Release 0.1.0 stored only the output.

        counts = count_tests(check.output)
    return str(counts[0]) if counts else "unknown"


def machine_state(report: Report) -> list[tuple[str, str]]:
    state, settings = report.state, report.settings
    rowless = (launch for launch in state.launches.values() if not launch.row)
    facts = {
        "Branch": f"{state.branch}, from {state.base[:7]}",
        "Worktree": "" if report.archive else settings.worktree,
        "Logs": "" if report.archive else settings.scratch,
        "Permissions": PERMISSIONS.get(state.permissions, state.permissions),
        "Billing": _of_each(report, lambda each: _billing(report, each)),
        "Suite": suite_comparison(report),
        "Checks at arming": _uncompared(report),
        "Waits": _waits(report),
        "Crashes": _crashes(report),
        "Engines": _of_each(report, _work_of) if report.names_engines else "",
        "Utilization": _of_each(report, _utilization),
        "Night's share": _of_each(report, lambda each: each.share(settings)),
        "Limit": _of_each(report, lambda each: _limit(report, each)),
        "Denied outside rows": "; ".join(call for run in rowless for call in run.denials),
        "Lanes with unsaved files": ", ".join(map(report.places.lane, state.retired_lanes)),
    }
    return [(name, value) for name, value in facts.items() if value]


def _of_each(report: Report, describe: Callable[[AccountSummary], str]) -> str:
    return ". ".join(by_engine((each, describe(each)) for each in report.accounts))


def _work_of(account: AccountSummary) -> str:
    if not account.launches:
        return "not used"
    worked, reviewed = (
        len({run.row for run in account.launches if run.role == role})
        for role in ("work", "review")
    )
    return (
        f"worked {counted(worked, 'row')} and reviewed {reviewed}, for {usage_of(account.launches)}"
    )


def _billing(report: Report, account: AccountSummary) -> str:
    settings, has_prices = report.settings, is_priced(account.account)
    if settings.billing == "api" and has_prices:
        return "API key"
    overage = ", paid overage allowed" if settings.allow_overage else ""
    prices = "costs are what the same use would cost at API prices"
    return f"subscription{overage}; {prices if has_prices else 'it states tokens, and no price'}"


def suite_comparison(report: Report) -> str:
    before, after = report.state.baseline, report.state.final_suite
    if not before:
        return "not run" if report.settings.suite else "none is set"
    start = "passed" if before.passed else f"failed ({before.problem}), so no row was held to it,"
    end = "has not run at the end"
    if after:
        end = f"at the end it {describe_check(after)}"
    return f"{before.command}: {start} at the start; {end}"


def _uncompared(report: Report) -> str:
    """Release 0.1.0 tried checks on the old code only in its close-out, if it had one."""
    count = sum(
        not summary.record.check_at_arming
        for summary in report.groups.get("verified", ())
        if summary.record and summary.predates_proofs
    )
    rows = counted(count, "verified row")
    return f"not tried for {rows}, so those may have been passing already" if count else ""


def _waits(report: Report) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for wait in report.waits:
        seconds[wait.cause] += wait.until - wait.started_at
    longest_first = sorted(seconds.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{cause} {duration(total)}" for cause, total in longest_first) or "none"


def _crashes(report: Report) -> str:
    state, found = report.state, []
    if state.crashes:
        revivals = ", ".join(report.at(revived) for _, revived in state.crashes)
        found.append(f"the watchdog died and was revived at {revivals}")
    died = Counter(run.account for run in state.launches.values() if has_crashed(run))
    for account, count in died.items():
        found.append(f"{counted(count, 'run')} of {engine_of(account)} crashed or hung")
    return "; ".join(found) or "none"


def _limit(report: Report, account: AccountSummary) -> str:
    """Say when the limit resets, if one still stood when the night got this far."""
    last = account.last_launch
    if not last or last.kind != "limit" or not last.resets_at or last.resets_at <= report.until:
        return ""
    return f"resets at {report.at(last.resets_at)}"


def _utilization(account: AccountSummary) -> str:
    found = []
    for name, (used, _) in account.windows.items():
        peak = max(each[name][0] for each in account.readings if name in each)
        higher = f" (peak {peak:.0%})" if peak > used else ""
        found.append(f"{window_name(name)} {used:.0%}{higher}")
    return f"{', '.join(found)}, as last seen" if found else "not reported"
