"""The close-out: release unfinished rows, run the last checks, get a summary, and report.

A shutdown may leave off between any two steps, and the next watchdog then starts the close-out
again. Each step is safe to repeat.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from awayrun.errors import WorkspaceError
from awayrun.night import events, verdict
from awayrun.night.by_hand import prepare_any_lane
from awayrun.night.choices import orchestrators_for, summarizers_for
from awayrun.night.context import Night
from awayrun.night.final_checks import FinalChecks, rows_to_recheck
from awayrun.night.notes import proposals_folder
from awayrun.night.plan import End
from awayrun.night.proofs import TRIES, RunCheck
from awayrun.night.row import fill_lane, resume_row
from awayrun.night.runtime import Task, Wake
from awayrun.night.settling import MAX_EVIDENCE_CHARS, settle
from awayrun.night.state import NightState
from awayrun.orchestrated import self_claiming
from awayrun.queue.row import UNFINISHED, Row
from awayrun.queue.table import Queue
from awayrun.report.morning import Morning
from awayrun.text.characters import one_line

SUMMARY_BUDGET_USD = 2.0
SUMMARY_TURNS = 20
LEAST_SUMMARY_SECONDS = 30
LOCK_WAIT_SECONDS = 120
NO_LONGER = "no longer proved: "


def close_out(night: Night, end: End) -> None:
    state = night.state
    if not state.closing:
        status = int(bool(night.refusal or state.fatal))  # The set-up is wrong.
        night.journal.append(events.Closing(end.reason, status, end.ran_dry))
    for step in (_land_unreviewed, _release_claims, _check_the_result, _summarize):
        night.finish(step(night))
        if night.halt == "shutdown":
            return
    morning = write_report(night)
    if not night.is_stopped():
        night.files.write(night.places.stop, f"{state.closing}\n".encode())
    night.files.remove(night.places.stop_now)
    night.notify(*morning.notification(), "over")
    night.journal.append(events.NightEnded(state.closing, state.iteration))


def commit_records(night: Night, subject: str) -> None:
    try:
        night.workspace.commit_records([proposals_folder(night.project)], subject)
    except WorkspaceError as error:
        night.log.say(f"the run folder stays uncommitted: {error}")


def _land_unreviewed(night: Night) -> Task[None]:
    for row in list(night.state.held.values()):
        if row.stage == "to_review":
            notes = "the night ended before the review"
            night.journal.append(events.Reviewed(row.id, "no verdict", notes))
            yield from resume_row(night, row)


def _release_claims(night: Night) -> Task[None]:
    for row in list(night.state.held.values()):
        settle(night, row, verdict.unfinished(row))

    def mark(queue: Queue) -> None:
        for row in queue.rows:
            known = night.state.rows.get(row.id)
            ours = known and row.claimed_by in known.tags
            if row.status == "claimed" and (ours or row.lease_until <= night.clock.now()):
                evidence = f"{UNFINISHED}: {row.evidence or row.claimed_by}"
                queue.set(row.id, status="blocked", claimed_by="", lease_until=0, evidence=evidence)
        self_claiming.block_unchecked(night.state, queue)

    # If the queue cannot be written, the report still has the journal's word.
    deadline = night.clock.elapsed() + LOCK_WAIT_SECONDS
    while not night.queue.try_edit(mark) and not night.queue.problem:
        if night.clock.elapsed() >= deadline or night.halt == "shutdown":
            return
        yield Wake(1)


def _spare_lane(night: Night) -> int:
    """Return a lane for the close-out's own work, or 0 if there is to be none."""
    if night.halt or night.is_stopped() or night.is_refused():
        return 0
    lanes = {launch.lane or 1 for launch in night.state.launches.values()}
    return min(filter(night.workspace.has_lane, lanes - night.state.retired_lanes), default=0)


def _check_the_result(night: Night) -> Task[None]:
    """Run the suite on the final tip, and then the check of each row that has landed."""
    state = night.state
    with suppress(WorkspaceError):
        if (lane := _spare_lane(night)) and state.baseline and not state.final_suite:
            suite, tries = (
                RunCheck("final suite", night.setup.suite),
                TRIES if night.checker.green_suite else 1,
            )
            yield from night.checker.run_until_passed(lane, suite, night.workspace.tip(), "", tries)
        if lane := _spare_lane(night):
            yield from _recheck(night, lane, lambda: bool(_spare_lane(night)))


def _recheck(night: Night, lane: int, may_go_on: Callable[[], bool]) -> Task[None]:
    recheck = FinalChecks(night, night.checker, lane)
    for row in rows_to_recheck(night.state, night.workspace, night.queue.rows):
        if not may_go_on():
            break
        yield from recheck.judge(row)

    def note_in_queue(queue: Queue) -> None:
        for row_id, evidence in _outdated_evidence(night.state, queue.rows).items():
            queue.set(row_id, evidence=evidence)

    if _outdated_evidence(night.state, night.queue.rows):
        night.queue.try_edit(note_in_queue)


def _outdated_evidence(state: NightState, rows: Sequence[Row]) -> dict[str, str]:
    """Return new evidence for the done rows that have lost their standing, or have it back."""
    found = {}
    for row in rows:
        known = state.rows.get(row.id)
        if row.status != "done" or not known or not known.result:
            continue
        if bool(known.demotion) != row.evidence.startswith(NO_LONGER):
            evidence = NO_LONGER + known.demotion if known.demotion else known.result.evidence
            found[row.id] = one_line(evidence, MAX_EVIDENCE_CHARS)
    return found


def recheck_before_merge(night: Night) -> None:
    """Run the final checks that the close-out did not, and write the report again."""
    night.queue.refresh()

    def work() -> Task[None]:
        lane = yield from prepare_any_lane(night)
        yield from _recheck(night, lane, lambda: not night.halt)

    night.finish(work())
    write_report(night)


def _summarize(night: Night) -> Task[None]:
    """Ask a model for a summary, once and within a small budget. The report does not need it."""
    state, lane = night.state, _spare_lane(night)
    worked = any(row.result and row.result.standing != "unfinished" for row in state.rows.values())
    broken = state.fatal or state.failures >= night.settings.fail_max
    if lane and worked and not broken and not state.closeout:
        with suppress(WorkspaceError):
            yield from _run_summary(night, lane)
    if state.closeout and not night.is_refused():
        night.queue.propose(state.closeout.answer.proposals, "the close-out")


def _run_summary(night: Night, lane: int) -> Task[None]:
    for each in night.accounts.values():
        each.read_quota()
    gates, settings = night.gates(), night.settings
    choices = (
        orchestrators_for(settings, True) if night.self_claiming else summarizers_for(settings)
    )
    free = (each for each in choices if not gates[each.account].blocker(each.model))
    if not (choice := next(free, None)) or night.seconds_to_halt() < LEAST_SUMMARY_SECONDS:
        return
    (account, model), number = choice, night.state.iteration + 1
    budget, turns = gates[account].grant(settings.budget_usd), settings.max_turns
    if night.self_claiming:
        lane, prompt = 0, night.prompts.orchestrator(number, "closeout", model)
    else:
        budget, turns = min(budget, SUMMARY_BUDGET_USD), min(turns, SUMMARY_TURNS)
        fill_lane(night, lane, lambda: night.workspace.start(lane))
        prompt = night.prompts.closeout(_morning(night).facts())
    launched = events.Launched(number, "closeout", lane=lane, account=account, model=model)
    yield from night.launcher.run(launched._replace(budget_usd=budget), prompt, turns)


def _morning(night: Night) -> Morning:
    queue, clock = night.queue, night.clock
    queue.refresh()
    return Morning(night.state, queue.rows, clock.now(), clock.zone, queue.problem)


def write_report(night: Night) -> Morning:
    morning, places = _morning(night), night.places
    if night.is_refused():
        night.files.write(places.stray_report, morning.markdown())
        return morning
    theirs = night.files.read(places.report) if night.self_claiming else None
    if theirs and night.files.modified_at(places.orchestrator_report) is None:
        night.files.write(places.orchestrator_report, theirs)
    night.files.write(places.report, morning.markdown())
    commit_records(night, f"docs(away): morning report {night.state.branch.removeprefix('away/')}")
    return morning
