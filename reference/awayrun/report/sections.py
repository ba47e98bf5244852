"""What the report's sections say, for Markdown and HTML alike."""

import re
from collections import defaultdict
from typing import NamedTuple

from awayrun.core.config.reach import Reach
from awayrun.core.journal.records import Check, Launch
from awayrun.core.policy.acceptance import some_of
from awayrun.core.text.connections import option_for
from awayrun.core.text.times import duration
from awayrun.report.commands import Command
from awayrun.report.entries import FINISHED, Entry
from awayrun.report.story import Note, Story, has_crashed
from awayrun.report.wording import counted, dollars, window_name

PERMISSIONS = {
    "sandbox": "sandbox: agents and checks could write only in their lanes and WRITABLE",
    "allowlist": "allowlist: agents could run only listed commands; checks ran unconfined",
    "bypass": "bypass: agents ran with no permission checks",
}
MODELS_WORDS = "A model wrote this. Nothing checked it, and it changes none of the facts."

_PASSED = re.compile(r"\b(\d{1,9}) pass(?:ed|ing)\b")


class Number(NamedTuple):
    metric: str
    before: str
    after: str


class Fact(NamedTuple):
    name: str
    value: str


def headline(story: Story) -> str:
    """Of the rows that were this night's to do."""
    total = len(story.entries) - story.count("done otherwise")
    if not total:
        return "There was nothing to do"
    return f"{story.count('verified')} of {counted(total, 'row')} verified"


def account_of(launch: Launch) -> str:
    what = f"{launch.tag} {launch.role}{', resumed' if launch.resumed else ''}"
    if launch.ended_at is None:
        return f"{what}: running"
    cost = dollars(launch.cost_usd, launch.estimated)
    ending = launch.reason or ("ended normally" if launch.kind == "ok" else launch.kind)
    return f"{what}, {duration(launch.seconds)}, {cost}: {ending}"


def effort(entry: Entry) -> list[str]:
    record = entry.record
    if not record or not record.launches:
        return []
    words = [counted(record.row.attempts, "attempt"), dollars(entry.cost_usd, entry.is_estimated)]
    if record.review in ("approved", "sent back"):
        words.append(f"{record.review} in review")
    return words


def verdict(check: Check) -> str:
    return "passed" if check.passed else f"failed ({check.problem})"


def closeout_summary(story: Story) -> str:
    launch = story.ledger.closeout
    return launch.summary if launch and launch.kind == "ok" else ""


def closeout_trouble(story: Story) -> str:
    """Why there is no summary."""
    launch = story.ledger.closeout
    if not launch or launch.ended_at is None or closeout_summary(story):
        return ""
    what = "gave no summary" if launch.kind == "ok" else f"failed ({launch.reason or launch.kind})"
    return f"The close-out {what}. The rest of this report comes from the journal and is whole."


def findings(story: Story) -> list[Note]:
    found = (
        Note(launch.row or launch.tag, f"{where}: {what}" if where and what else where or what)
        for launch in story.ledger.launches.values()
        for where, what in launch.answer.findings
    )
    return list(dict.fromkeys(found))


def denied_connections(story: Story) -> list[Note]:
    """Return each connection that the sandbox denied, with who tried it and how to allow it."""
    ledger, settings = story.ledger, story.settings
    if ledger.permissions != "sandbox":
        return []
    checks = [check for record in ledger.rows.values() for check in record.checks]
    checks += filter(None, (ledger.baseline, ledger.final_suite))
    attempts = [(_runner_of(check), check.refused) for check in checks]
    attempts += [
        (f"{launch.row}'s agent" if launch.row else "the close-out", launch.refused)
        for launch in ledger.launches.values()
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
            [Command("To allow it, arm with", option_for(connection))],
        )
        for connection, who in tried_by.items()
    ]


def _runner_of(check: Check) -> str:
    return "the suite" if "suite" in check.purpose else f"{check.row}'s check"


def decisions(story: Story) -> list[Note]:
    notes = []
    for entry in story.entries:
        row_id = entry.row.id
        for what, undo in entry.record.decisions if entry.record else ():
            if entry.standing == "dropped":
                notes.append(Note(row_id, f"{what} (undone: you dropped the row)"))
            elif undo and undo != f"away drop {row_id}":
                notes.append(Note(row_id, f"{what} (to undo: {undo})"))
            elif entry.commits:
                notes.append(Note(row_id, what, [story.commands.drop(row_id)]))
            else:
                notes.append(Note(row_id, f"{what} (nothing has landed, so nothing to undo)"))
    return notes


def proposals(story: Story) -> list[Note]:
    notes = [
        Note(entry.row.id, f"{title}: {body}")
        for entry in story.entries
        if (settlement := entry.settlement)
        for title, body in settlement.proposals
    ]
    if launch := story.ledger.closeout:
        notes += [Note("close-out", f"{title}: {body}") for title, body in launch.answer.proposals]
        for row in launch.answer.rows:
            if row.item and row.check and row.tier == 1:
                notes.append(Note("close-out", f"Next row: {row.item}", [story.commands.add(row)]))
            elif row.item:
                notes.append(Note("close-out", f"For your judgement: {row.item}"))
    return notes


def numbers(story: Story) -> list[Number]:
    ledger, earlier = story.ledger, story.count("done otherwise")
    before, after = ledger.baseline, ledger.final_suite
    table = [
        Number("Rows done", str(earlier), str(earlier + story.count(*FINISHED))),
        Number("Rows verified", "0", str(story.count("verified"))),
    ]
    if before:
        table.append(Number("Suite", _suite_state(before), _suite_state(after)))
    return [
        *table,
        Number("Tests passed", _tests_passed(before), _tests_passed(after)),
        Number("Iterations", "0", str(ledger.iteration)),
        Number("Cost", dollars(0), story.cost),
    ]


def _suite_state(check: Check | None) -> str:
    return "not run" if not check else "passed" if check.passed else "failed"


def _tests_passed(check: Check | None) -> str:
    """Where the runner's last lines give a count."""
    counts = _PASSED.findall(check.output) if check else []
    return counts[-1] if counts else "unknown"


def machine_state(story: Story) -> list[Fact]:
    ledger, settings = story.ledger, story.settings
    rowless = (launch for launch in ledger.launches.values() if not launch.row)
    facts = [
        Fact("Branch", f"{ledger.branch}, from {ledger.base[:7]}"),
        Fact("Worktree", settings.worktree),
        Fact("Logs", settings.scratch),
        Fact("Permissions", PERMISSIONS.get(ledger.permissions, ledger.permissions)),
        Fact("Billing", _billing(story)),
        Fact("Suite", suite_comparison(story)),
        Fact("Checks at arming", _uncompared(story)),
        Fact("Waits", _waits(story)),
        Fact("Crashes", _crashes(story)),
        Fact("Utilization", _utilization(story)),
        Fact("Limit", _limit(story)),
        Fact("Denied outside rows", "; ".join(call for run in rowless for call in run.denials)),
        Fact("Lanes with unsaved files", ", ".join(map(story.places.lane, ledger.retired_lanes))),
    ]
    return [fact for fact in facts if fact.value]


def _billing(story: Story) -> str:
    settings = story.settings
    if settings.billing == "api":
        return "API key"
    overage = ", paid overage allowed" if settings.allow_overage else ""
    return f"subscription{overage}; costs are what the same use would cost at API prices"


def suite_comparison(story: Story) -> str:
    before, after = story.ledger.baseline, story.ledger.final_suite
    if not before:
        return "not run" if story.settings.suite else "none is set"
    start = "passed" if before.passed else f"{verdict(before)}, so no row was held to it,"
    end = f"{verdict(after)} at the end" if after else "has not run at the end"
    return f"{before.command}: {start} at the start; {end}"


def _uncompared(story: Story) -> str:
    count = sum(
        not entry.record.check_at_arming
        for entry in story.entries
        if entry.record and entry.standing == "verified"
    )
    rows = counted(count, "verified row")
    return f"not tried for {rows}, so those may have been passing already" if count else ""


def _waits(story: Story) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for wait in story.waits:
        seconds[wait.cause] += wait.until - wait.started_at
    longest_first = sorted(seconds.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{cause} {duration(total)}" for cause, total in longest_first) or "none"


def _crashes(story: Story) -> str:
    ledger, found = story.ledger, []
    if ledger.crashes:
        revivals = ", ".join(story.at(revived) for _, revived in ledger.crashes)
        found.append(f"the watchdog died and was revived at {revivals}")
    if died := sum(has_crashed(launch) for launch in ledger.launches.values()):
        found.append(f"{counted(died, 'run')} of claude crashed or hung")
    return "; ".join(found) or "none"


def _limit(story: Story) -> str:
    """One that still stood when the night got this far."""
    last = story.last_launch
    if not last or last.kind != "limit" or not last.resets_at or last.resets_at <= story.until:
        return ""
    return f"resets at {story.at(last.resets_at)}"


def _utilization(story: Story) -> str:
    launches, found = story.ledger.launches.values(), []
    for name, (used, _) in story.windows.items():
        peak = max(launch.windows[name][0] for launch in launches if name in launch.windows)
        higher = f" (peak {peak:.0%})" if peak > used else ""
        found.append(f"{window_name(name)} {used:.0%}{higher}")
    return f"{', '.join(found)}, as last seen" if found else "not reported"
