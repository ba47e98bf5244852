"""Whether work that ended normally may be called done. The model's word is never enough."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from awayrun.config.settings import Settings
from awayrun.night.state import Cause, Checked, Launch, Missing, Result, RowResult, RowState
from awayrun.outcomes import Kind
from awayrun.queue.row import UNFINISHED, goal_of
from awayrun.text.characters import one_line

MAX_PATHS_NAMED = 5
MAX_SUBJECT_CHARS = 72

_TEST_PATH = re.compile(r"(?i:test|spec)|\.rs$")
_TEST_DEFINED = re.compile(
    r"\bdef test|\bfunc Test|#\[(?:\w+::)?test\b|@Test\b|\[(?:Test|Fact)\]|\b(?:it|test)[ (]['\"`]"
)
_TEST_SKIPPED = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|\.skipTest\(|\bt\.Skip|#\[ignore"
    r"|@(?:Disabled|Ignore|skip)\b|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\b"
)


def outside_scope(paths: Sequence[str], scope: Sequence[str]) -> list[str]:
    """As in a git pathspec, `*` crosses folders and a folder covers all that is in it."""
    plain = [glob.removeprefix("./").strip("/") for glob in scope]
    if not plain or "." in plain or "" in plain:
        return []
    globs = {form for glob in plain for form in (glob, glob.replace("**/", ""), f"{glob}/*")}
    return [
        path
        for path in paths
        if path not in plain and not any(fnmatchcase(path, glob) for glob in globs)
    ]


def some_of(paths: Sequence[str]) -> str:
    more = len(paths) - MAX_PATHS_NAMED
    return ", ".join(paths[:MAX_PATHS_NAMED]) + (f" and {more} more" if more > 0 else "")


def holds_expected(output: str, expect: str) -> bool:
    """A count must match whole: 19 passed is not 9 passed."""
    at = output.find(expect)
    while at >= 0:
        before, after = output[at - 1 : at], output[at + len(expect) : at + len(expect) + 1]
        if not (expect[:1].isdigit() and before.isdigit()) and not (
            expect[-1:].isdigit() and after.isdigit()
        ):
            return True
        at = output.find(expect, at + 1)
    return False


def objection(record: RowState, changed: bool) -> str:
    """Why the row is not done even if its check passes."""
    row, launch = record.row, record.last_work
    answer = launch.answer
    if answer.status == "unfinished" and row.agent != "project":
        return f"the agent left it unfinished: {answer.follow_on or answer.summary}"
    if launch.kind != "ok" and not row.check:
        return "it has no check that could show it finished"
    if changed:
        return ""
    if launch.denials and not answer.sources and not answer.rows:
        return f"the agent changed nothing, and was denied: {some_of(launch.denials)}"
    if answer.status == "no_change_needed":
        return ""
    if row.agent == "discover" and answer.status:
        return ""
    if row.agent == "researcher" and (answer.sources or launch.summary):
        return ""
    return "the agent changed nothing"


def result_of(record: RowState, changed: bool) -> Result:
    if not record.row.check:
        said_so = record.last_work.answer.status == "no_change_needed"
        return "no-op" if said_so and not changed else "unverified"
    return "verified" if changed else "no-op"


def evidence_of(record: RowState, commit: str) -> str:
    row, answer = record.row, record.last_work.answer
    parts = [commit[:7] or "no change"]
    if row.check:
        parts.append(row.expect or "check passed")
    else:
        parts.append("no check")
    if answer.sources:
        parts.append("sources: " + some_of(answer.sources))
    return "; ".join(parts)


def failure_of(check: Checked, set_aside: Sequence[str] = ()) -> tuple[str, str]:
    """For the row's evidence, and for the next attempt's prompt."""
    said = f"{check.command}\n{check.output}"
    missed = [path for path in set_aside if path in said and _names(said, path)]
    hint = f"; git ignores {some_of(missed)}, so that cannot land" if missed else ""
    last_line = check.output.rstrip().rpartition("\n")[2]
    return (
        f"{check.purpose} failed ({check.problem}{hint})" + (f": {last_line}" if last_line else ""),
        f"The watchdog ran the {check.purpose} `{check.command}` on your work, without the"
        f" git-ignored files that you made. It failed ({check.problem}{hint}). Its output ends:\n\n"
        f"{check.output}",
    )


def _names(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", text))


def commit_message(record: RowState) -> str:
    row = record.row
    kind = {"researcher": "docs", "mechanical-worker": "chore"}.get(row.agent, "feat")
    subject = one_line(f"{kind}(away): {row.id} {goal_of(row.item)}", MAX_SUBJECT_CHARS)
    trailers = f"Away-Row: {row.id}" + (f"\nAway-Check: {row.check}" if row.check else "")
    return "\n\n".join(filter(None, (subject, record.last_work.answer.summary, trailers)))


def may_hold_tests(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def weakened_tests(diff: str) -> list[str]:
    """What a patch does to tests that the operator should look at."""
    removed = skipped = 0
    for line in diff.split("\n"):
        sign = {"+": 1, "-": -1}.get(line[:1], 0)
        removed -= sign * bool(sign and _TEST_DEFINED.search(line))
        skipped += sign * bool(sign and _TEST_SKIPPED.search(line))
    counts = (("removes", removed), ("skips", skipped))
    return [f"{verb} {count} test(s)" for verb, count in counts if count > 0]


MAX_TRANSIENTS_IN_TURN = 3

ACCOUNT_TROUBLE: tuple[Kind, ...] = ("limit", "transient", "auth", "billing")
OWN_FAULT: tuple[Cause | None, ...] = (None, "lease", "idle", "linger")
CHECKED: tuple[Kind, ...] = ("ok", "max_turns", "context")


class Pause(NamedTuple):
    """The row keeps its claim, lane and session, and the attempt goes on later."""

    why: str


def refund_reason(launch: Launch) -> str:
    """Why a launch that did not finish is not the row's fault. Empty if it is."""
    if launch.kind in CHECKED:
        return ""
    if launch.kind in ACCOUNT_TROUBLE:
        return launch.reason or launch.kind
    if launch.cause not in OWN_FAULT:
        return f"interrupted ({launch.cause})"
    if launch.kind == "budget" and launch.capped and launch.cost_usd:
        return "cut short to stay within a cap"
    if launch.session_is_gone and launch.resumed:
        return "its session is gone, so it starts a fresh one"
    return ""


def after_work(record: RowState, settings: Settings) -> Pause | RowResult | None:
    """None: check what is there."""
    launch = record.last_work
    if launch.problem:
        return parked(f"its files could not be saved; any that are left stay in {launch.problem}")
    if why := refund_reason(launch):
        return _after_refund(record, settings, why)
    if launch.kind == "usage_error":
        return parked(f"claude refused: {launch.reason}")
    if launch.kind == "budget":
        return _over_budget(record, settings)
    if launch.kind not in CHECKED:
        why = _how_it_died(launch, settings)
        feedback = f"The last run was cut off: {why}."
        return again(record, settings, why, feedback)._replace(failure=launch.kind)
    if launch.answer.status in ("question", "blocked"):
        return _after_question(record, settings)
    return None


def again(record: RowState, settings: Settings, why: str, feedback: str = "") -> RowResult:
    """The attempt is spent."""
    if record.row.attempts >= settings.max_attempts:
        evidence = f"attempts cap; last claim {record.tags[-1]}: {why}"
        return RowResult("blocked", "blocked", evidence, feedback=feedback)
    return RowResult("pending", "retry", why, feedback=feedback)


def rejected(record: RowState, settings: Settings, why: str, feedback: str) -> RowResult:
    """The work does not land. Unless it was merely cut off, the gates decide what follows."""
    launch = record.last_work
    if launch.kind != "ok":
        settlement = again(record, settings, f"{launch.reason or launch.kind}; {why}", feedback)
    elif record.gates_none:
        settlement = again(record, settings, why, feedback)
    else:
        settlement = RowResult("blocked", "blocked", why, feedback=feedback)
    return settlement._replace(changed_nothing=not record.work)


def parked(why: str) -> RowResult:
    """For the operator, through no fault of the row."""
    return RowResult("blocked", "blocked", why, refund=True)


def lacking(missing: Missing) -> RowResult:
    """Park a row whose check could not run. Another launch would only meet the same lack."""
    return parked(f"its check cannot run: {missing}")._replace(missing=missing)


def unfinished(record: RowState) -> RowResult:
    last = refund_reason(record.last_work) if record.launches else "not started"
    evidence = f"{UNFINISHED}: {last or 'its check had not passed yet'}"
    return RowResult("pending", "unfinished", evidence, refund=True)


def withdrawn() -> RowResult:
    return RowResult("pending", "withdrawn", "its row was changed or removed", refund=True)


def _after_refund(record: RowState, settings: Settings, why: str) -> Pause | RowResult | None:
    if record.attempt_usd >= settings.budget_usd:
        return _over_budget(record, settings)
    if record.attempt_turns >= settings.max_turns and record.last_work.cost_usd:
        return again(record, settings, f"used all {settings.max_turns} turns")
    if record.last_work.kind == "transient" and record.transients >= MAX_TRANSIENTS_IN_TURN:
        evidence = f"the other rows go first after {record.transients} errors: {why}"
        return RowResult("pending", "retry", evidence, refund=True, yields=True)
    return Pause(why)


def _over_budget(record: RowState, settings: Settings) -> RowResult:
    why = f"budget overrun (${settings.budget_usd:g})"
    settlement = again(record, settings, why, "The last attempt ran out of budget.")
    # Its claim stands until the lease ends, so that the next row goes first.
    status = "claimed" if settlement.status == "pending" else settlement.status
    return settlement._replace(status=status, failure="budget")


def _how_it_died(launch: Launch, settings: Settings) -> str:
    if launch.cause == "idle":
        return f"silent for {settings.idle_min:g} min"
    if launch.cause == "lease":
        return f"still running after {settings.lease_min:g} min"
    return f"{launch.kind}: {launch.reason}"


def _after_question(record: RowState, settings: Settings) -> RowResult:
    launch, default = record.last_work, record.row.default
    question = launch.answer.question or launch.summary or "the agent stopped without saying why"
    may_retry = record.row.attempts < settings.max_attempts
    if not (record.gates_none and default and may_retry and not record.default_taken):
        return RowResult(
            "blocked",
            "blocked",
            f"question: {question}",
            question=question,
            changed_nothing=bool(launch.denials and not record.work),
        )
    return RowResult(
        "pending",
        "retry",
        f"taking the default: {default}",
        feedback=f"You asked: {question}\nThe operator's default is the ruling: {default}",
        question=question,
        decisions=[(f"{question} Took the default: {default}", f"away drop {record.row.id}")],
    )
