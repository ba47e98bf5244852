"""What the end of a launch means for its row: the table of outcomes."""

from typing import NamedTuple

from awayrun.core.claude.outcome import Kind
from awayrun.core.config.settings import Settings
from awayrun.core.journal.records import Cause, Launch, Missing, RowRecord, Settlement
from awayrun.core.queue.row import UNFINISHED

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


def after_work(record: RowRecord, settings: Settings) -> Pause | Settlement | None:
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


def again(record: RowRecord, settings: Settings, why: str, feedback: str = "") -> Settlement:
    """The attempt is spent."""
    if record.row.attempts >= settings.max_attempts:
        evidence = f"attempts cap; last claim {record.tags[-1]}: {why}"
        return Settlement("blocked", "blocked", evidence, feedback=feedback)
    return Settlement("pending", "retry", why, feedback=feedback)


def rejected(record: RowRecord, settings: Settings, why: str, feedback: str) -> Settlement:
    """The work does not land. Unless it was merely cut off, the gates decide what follows."""
    launch = record.last_work
    if launch.kind != "ok":
        settlement = again(record, settings, f"{launch.reason or launch.kind}; {why}", feedback)
    elif record.gates_none:
        settlement = again(record, settings, why, feedback)
    else:
        settlement = Settlement("blocked", "blocked", why, feedback=feedback)
    return settlement._replace(changed_nothing=not record.work)


def parked(why: str) -> Settlement:
    """For the operator, through no fault of the row."""
    return Settlement("blocked", "blocked", why, refund=True)


def lacking(missing: Missing) -> Settlement:
    """Park a row whose check could not run. Another launch would only meet the same lack."""
    return parked(f"its check cannot run: {missing}")._replace(missing=missing)


def unfinished(record: RowRecord) -> Settlement:
    last = refund_reason(record.last_work) if record.launches else "not started"
    evidence = f"{UNFINISHED}: {last or 'its check had not passed yet'}"
    return Settlement("pending", "unfinished", evidence, refund=True)


def withdrawn() -> Settlement:
    return Settlement("pending", "withdrawn", "its row was changed or removed", refund=True)


def _after_refund(record: RowRecord, settings: Settings, why: str) -> Pause | Settlement | None:
    if record.attempt_usd >= settings.budget_usd:
        return _over_budget(record, settings)
    if record.attempt_turns >= settings.max_turns and record.last_work.cost_usd:
        return again(record, settings, f"used all {settings.max_turns} turns")
    if record.last_work.kind == "transient" and record.transients >= MAX_TRANSIENTS_IN_TURN:
        evidence = f"the other rows go first after {record.transients} errors: {why}"
        return Settlement("pending", "retry", evidence, refund=True, yields=True)
    return Pause(why)


def _over_budget(record: RowRecord, settings: Settings) -> Settlement:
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


def _after_question(record: RowRecord, settings: Settings) -> Settlement:
    launch, default = record.last_work, record.row.default
    question = launch.answer.question or launch.summary or "the agent stopped without saying why"
    may_retry = record.row.attempts < settings.max_attempts
    if not (record.gates_none and default and may_retry and not record.default_taken):
        return Settlement(
            "blocked",
            "blocked",
            f"question: {question}",
            question=question,
            changed_nothing=bool(launch.denials and not record.work),
        )
    return Settlement(
        "pending",
        "retry",
        f"taking the default: {default}",
        feedback=f"You asked: {question}\nThe operator's default is the ruling: {default}",
        question=question,
        decisions=[(f"{question} Took the default: {default}", f"away drop {record.row.id}")],
    )
