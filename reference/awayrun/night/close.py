"""The close-out: mark what is unfinished, compare, summarize, report."""

from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night import verdict
from awayrun.night.checks import run_check
from awayrun.night.context import Night
from awayrun.night.notes import proposals_folder
from awayrun.night.plan import MECHANICAL_MODEL
from awayrun.night.runtime import Task, Wake
from awayrun.queue.row import UNFINISHED
from awayrun.queue.table import Queue
from awayrun.report.morning import Morning
from awayrun.watchdog.lane_config import fill_for_claude
from awayrun.watchdog.launching import run_agent
from awayrun.watchdog.rows import resume_row
from awayrun.watchdog.settling import settle

SUMMARY_BUDGET_USD = 2.0
SUMMARY_TURNS = 20
LEAST_SUMMARY_SECONDS = 30
LOCK_WAIT_SECONDS = 120


def close_out(night: Night, reason: str) -> None:
    """A shutdown leaves off between any two steps, and the next watchdog starts it again."""
    ledger = night.ledger
    if not ledger.closing:
        night.journal.record("closing", reason=reason, exit_status=int(bool(night.refusal)))
    for step in (_land_unreviewed, _release_claims, _compare, _summarize):
        night.tasks.start(step(night))
        night.drain()
        if night.halt == "shutdown":
            return
    morning = _write_report(night)
    if not night.is_stopped():
        night.files.write(night.places.stop, f"{ledger.closing}\n".encode())
    night.files.remove(night.places.stop_now)
    night.notifier.send(*morning.notification(), night.notice_key("over"))
    night.journal.record("night_ended", reason=ledger.closing, iterations=ledger.iteration)


def commit_records(night: Night, subject: str) -> None:
    try:
        night.workspace.commit_records([proposals_folder(night.project)], subject)
    except WorkspaceError as error:
        night.log.say(f"the run folder stays uncommitted: {error}")


def _land_unreviewed(night: Night) -> Task[None]:
    for record in list(night.ledger.held.values()):
        if record.stage == "to_review":
            notes = "the night ended before the review"
            night.journal.record("reviewed", row=record.row.id, verdict="no verdict", notes=notes)
            yield from resume_row(night, record)


def _release_claims(night: Night) -> Task[None]:
    for record in list(night.ledger.held.values()):
        settle(night, record, verdict.unfinished(record))

    def mark(queue: Queue) -> None:
        for row in queue.rows:
            known = night.ledger.rows.get(row.id)
            ours = known and row.claimed_by in known.tags
            if row.status == "claimed" and (ours or row.lease_until <= night.clock.now()):
                evidence = f"{UNFINISHED}: {row.evidence or row.claimed_by}"
                queue.set(row.id, status="blocked", claimed_by="", lease_until=0, evidence=evidence)
        _mark_unchecked(night, queue)

    # If the queue cannot be written, the report still has the journal's word.
    deadline = night.clock.elapsed() + LOCK_WAIT_SECONDS
    while not night.queue.try_edit(mark) and not night.queue.problem:
        if night.clock.elapsed() >= deadline or night.halt == "shutdown":
            return
        yield Wake(1)


def _mark_unchecked(night: Night, queue: Queue) -> None:
    """An orchestrator's word that a row is done must not outlast the night unchecked."""
    launch = night.ledger.unsettled
    for name in launch.open_rows if launch else ():
        row, known = queue.get(name), night.ledger.rows.get(name)
        judged = known and known.settlement and known.settlement.status == "done"
        if row and row.status == "done" and not judged:
            evidence = f"{UNFINISHED}: reported done, but not checked; {row.evidence}"
            queue.set(name, status="blocked", evidence=evidence)


def _spare_lane(night: Night) -> int:
    """A lane for the close-out's own work; 0 if there is to be none."""
    if night.halt or night.is_stopped() or night.is_refused():
        return 0
    lanes = {launch.lane or 1 for launch in night.ledger.launches.values()}
    return min(filter(night.has_sound_lane, lanes - night.ledger.retired_lanes), default=0)


def _compare(night: Night) -> Task[None]:
    """The suite on the night's result, and each passed check on the commit it started from."""
    ledger, workspace = night.ledger, night.workspace
    with suppress(WorkspaceError):
        if (lane := _spare_lane(night)) and ledger.baseline and not ledger.final_suite:
            tip = workspace.tip()
            workspace.check_out(lane, tip)
            yield from run_check(night, lane, "final suite", night.suite, tip)
        for record in list(ledger.rows.values()):
            row, settlement = record.row, record.settlement
            if not settlement or settlement.result != "verified" or record.check_at_arming:
                continue
            if not (lane := _spare_lane(night)):
                return
            workspace.check_out(lane, ledger.base)
            yield from run_check(
                night, lane, "check at arming", row.check, ledger.base, row.id, row.expect
            )


def _summarize(night: Night) -> Task[None]:
    """One bounded run, never repeated. The report is whole without it."""
    ledger, settings, lane = night.ledger, night.settings, _spare_lane(night)
    worked = any(
        record.settlement and record.settlement.result != "unfinished"
        for record in ledger.rows.values()
    )
    broken = ledger.fatal or ledger.failures >= settings.fail_max
    if lane and worked and not broken and not ledger.closeout:
        with suppress(WorkspaceError):
            yield from _run_summary(night, lane)
    if ledger.closeout and not night.is_refused():
        night.queue.propose(ledger.closeout.answer.proposals, "the close-out")


def _run_summary(night: Night, lane: int) -> Task[None]:
    gate, settings, briefing = night.gate(), night.settings, night.briefing
    models = ("", MECHANICAL_MODEL) if briefing.self_claiming else (MECHANICAL_MODEL, "")
    model = next((model for model in models if not gate.blocker(model)), None)
    if model is None or night.seconds_to_halt() < LEAST_SUMMARY_SECONDS:
        return
    budget, turns = min(settings.budget_usd, gate.available_usd), settings.max_turns
    if briefing.self_claiming:
        lane, prompt = 0, briefing.orchestrator(night.ledger.iteration + 1, "closeout", model)
    else:
        budget, turns = min(budget, SUMMARY_BUDGET_USD), min(turns, SUMMARY_TURNS)
        fill_for_claude(night, lane, lambda: night.workspace.start(lane))
        prompt = briefing.closeout(_morning(night).facts())
    yield from run_agent(
        night, "closeout", prompt, turns, lane=lane, model=model, budget_usd=budget
    )


def _morning(night: Night) -> Morning:
    night.queue.refresh()
    rows = night.queue.current.rows if night.queue.current else []
    return Morning(night.ledger, rows, night.clock.now(), night.clock.zone, night.queue.problem)


def _write_report(night: Night) -> Morning:
    morning, places = _morning(night), night.places
    if night.is_refused():
        night.files.write(places.stray_report, morning.markdown())
        return morning
    theirs = night.files.read(places.report) if night.briefing.self_claiming else None
    if theirs and night.files.modified_at(places.orchestrator_report) is None:
        night.files.write(places.orchestrator_report, theirs)
    night.files.write(places.report, morning.markdown())
    commit_records(night, f"docs(away): morning report {night.ledger.branch.removeprefix('away/')}")
    return morning
