"""Decides what happens next to a claimed row, and so when its work may land.

`next_step` is the one place for that. It is given the row and the evidence so far, and returns one
step. The caller carries the step out, adds what it learned to the evidence, and asks again. An
agent's word is never enough: code stages the work, runs the checks and lands the commit.

The usual sequence is `MakeCandidate`, a `RunCheck` for each run that `proofs.py` asks for, and
`Land`. If the runs pass but leave a doubt, a `Review` comes before the landing.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from awayrun.config.settings import Settings
from awayrun.night import discovery
from awayrun.night.choices import has_next_model
from awayrun.night.events import Checked, RowResult, SendBackReason, Standing
from awayrun.night.proofs import RunCheck, Runs, Trees
from awayrun.night.state import RowState
from awayrun.outcomes import MAX_TRANSIENTS_IN_TURN, Missing
from awayrun.ports import Candidate
from awayrun.queue.row import UNFINISHED
from awayrun.text.characters import some_of

MAX_CONFLICT_ROUNDS = 3
# How often work goes back to its agent for each reason. After that the row is parked, except that
# it lands without the files that git ignores.
MAX_REFUSALS: dict[SendBackReason, int] = {"forbidden": 1, "hook": 2, "ignored": 1}
MAX_FILES_LISTED = 50

_NOT_FOUND = re.compile(r"(?i)no such|not ?found|can(no|')t|could ?n[o']t|not exist|missing|ENOENT")


class Evidence(NamedTuple):
    """What is known about a row's work, beyond what the journal says of its launches."""

    settings: Settings
    suite: str = ""  # It is empty unless the suite passed on the night's first commit.
    is_withdrawn: bool = False  # The operator has changed or removed the row.
    is_self_claimed: bool = False  # An orchestrator has committed the work to the branch already.
    candidate: Candidate | None = None  # The work on top of the tip, once it has been staged.
    needs_setup: bool = False  # The candidate has other manifests than its lane was set up for.
    trees: Trees = Trees()
    checks: tuple[Checked, ...] = ()  # Those that have run on this candidate and its trees.
    flaky: Collection[str] = ()  # The commands that have both failed and passed on one commit.
    set_aside: Sequence[str] = ()  # The agent's ignored files, which the checks did not see.
    altered_setup: Sequence[str] = ()  # The installed files that it edited, and that are restored.
    forbidden: Sequence[str] = ()  # What it holds that must not land, such as a secret.
    ignored: Sequence[str] = ()  # The agent's files of source that git ignores.
    hooks: Sequence[str] = ()  # The repository's commit hooks.
    flags: Sequence[str] = ()
    follow_on: Sequence[Mapping[str, str]] = ()  # The row that takes a project's wave further.
    known_items: Collection[str] = ()  # What the queue holds, for a row that finds work.
    test_commands: Sequence[str] = ()  # The checks that such a row may suggest.


class MakeCandidate(NamedTuple):
    """Put the work on top of the tip, and ask again with that candidate."""


class Review(NamedTuple):
    """Have a second agent read the candidate."""

    doubts: Sequence[str] = ()


class TakeReview(NamedTuple):
    verdict: Literal["approved", "no verdict"]
    notes: str


class SendBack(NamedTuple):
    """Give the work back to its agent, within the same attempt."""

    why: str
    feedback: str = ""
    notes: str | None = None  # A reviewer's.
    refusal: SendBackReason = ""


class Pause(NamedTuple):
    """Keep the claim, lane and session, and go on with the same attempt later."""

    why: str


class Land(NamedTuple):
    result: RowResult


class Finish(NamedTuple):
    """End the claim with nothing to land."""

    result: RowResult


Step = MakeCandidate | RunCheck | Review | TakeReview | SendBack | Pause | Land | Finish


def next_step(row: RowState, evidence: Evidence) -> Step:
    if row.stage == "review_done":
        return after_review(row)
    if evidence.candidate:
        return _judge(row, evidence, evidence.candidate)
    if row.stage == "agent_done":
        if evidence.is_withdrawn:
            return Finish(withdrawn())
        if not row.request and (step := _after_launch(row, evidence.settings)) is not None:
            return step
    return MakeCandidate()


# Results that other modules also give a row


def parked(why: str) -> RowResult:
    """Park a row for the operator, through no fault of its own."""
    return RowResult("blocked", "blocked", why, refund=True)


def lacking(missing: Missing) -> RowResult:
    """Park a row whose check could not run. Another launch would only meet the same lack."""
    return parked(f"its check cannot run: {missing}")._replace(missing=missing)


def unfinished(row: RowState) -> RowResult:
    """Give a row back to the queue because the night has ended."""
    last = row.last_work.pause_reason if row.launches else "not started"
    evidence = f"{UNFINISHED}: {last or 'its check had not passed yet'}"
    return RowResult("pending", "unfinished", evidence, refund=True)


def withdrawn() -> RowResult:
    return RowResult("pending", "withdrawn", "its row was changed or removed", refund=True)


def _spend_attempt(row: RowState, settings: Settings, why: str, feedback: str = "") -> RowResult:
    """Have the row tried again, or park it if that was its last attempt."""
    if row.queued.attempts >= settings.max_attempts:
        tag = row.tags[-1] if row.tags else row.last_work.tag
        return RowResult(
            "blocked", "blocked", f"attempts cap; last claim {tag}: {why}", feedback=feedback
        )
    return RowResult("pending", "retry", why, feedback=feedback)


# When a launch has ended


def _after_launch(row: RowState, settings: Settings) -> Pause | Finish | None:
    """Apply the table of outcomes. Return None if what the agent left is to be checked."""
    launch = row.last_work
    if launch.problem:
        where = f"its files could not be saved; any that are left stay in {launch.problem}"
        return Finish(parked(where))
    is_charged = launch.effect.row == "pause" and launch.effect.attempt == "spent"
    if (why := launch.pause_reason) and not is_charged:
        return _pause_if_allowed(row, settings, why)
    if launch.effect.row == "park":
        return Finish(parked(f"{launch.account or 'claude'} refused: {launch.reason}"))
    if launch.effect.row != "check":
        return Finish(_after_failure(row, settings))
    if launch.answer.status in ("question", "blocked"):
        return Finish(_after_question(row, settings))
    return None


def _pause_if_allowed(row: RowState, settings: Settings, why: str) -> Pause | Finish:
    """A refunded launch still uses up the attempt's money and turns."""
    if row.attempt_usd >= settings.budget_usd:
        return Finish(_over_budget(row, settings))
    has_spent = row.last_work.cost_usd or row.last_work.tokens
    if row.attempt_turns >= settings.max_turns and has_spent:
        return Finish(_spend_attempt(row, settings, f"used all {settings.max_turns} turns"))
    if row.last_work.kind == "transient" and row.transients >= MAX_TRANSIENTS_IN_TURN:
        evidence = f"the other rows go first after {row.transients} errors: {why}"
        return Finish(RowResult("pending", "retry", evidence, refund=True, yields=True))
    return Pause(why)


def _after_failure(row: RowState, settings: Settings) -> RowResult:
    launch = row.last_work
    if launch.effect.row == "retry later":
        return _over_budget(row, settings)
    why = {
        "idle": f"silent for {settings.idle_min:g} min",
        "lease": f"still running after {settings.lease_min:g} min",
        "runaway": launch.reason,
    }.get(launch.cause or "", f"{launch.kind}: {launch.reason}")
    result = _spend_attempt(row, settings, why, f"The last run was cut off: {why}.")
    # Another row goes next, to show whether the error is the account's before this one is parked.
    before = row.launches[-2] if len(row.launches) > 1 else None
    is_stuck = before and (before.kind, before.reason) == ("error", launch.reason)
    return result._replace(
        refund=launch.effect.attempt == "refunded",
        yields=bool(
            is_stuck and launch.kind == "error" and not launch.cost_usd and not launch.tokens
        ),
        failure=launch.kind if launch.effect.streak == "grows" else "",
    )


def _over_budget(row: RowState, settings: Settings) -> RowResult:
    why = f"budget overrun (${settings.budget_usd:g})"
    result = _spend_attempt(row, settings, why, "The last attempt ran out of budget.")
    # Its claim stands until the lease ends, so that the next row goes first.
    status = "claimed" if result.status == "pending" else result.status
    return result._replace(status=status, failure="budget")


def _after_question(row: RowState, settings: Settings) -> RowResult:
    """Park the row with its question, or without gates, take the operator's default once."""
    launch, default = row.last_work, row.queued.default
    question = launch.answer.question or launch.summary or "the agent stopped without saying why"
    may_retry = row.queued.attempts < settings.max_attempts
    if not (row.gates_none and default and may_retry and not row.default_taken):
        return RowResult(
            "blocked",
            "blocked",
            f"question: {question}",
            question=question,
            changed_nothing=bool(launch.denials and not row.work),
        )
    return RowResult(
        "pending",
        "retry",
        f"taking the default: {default}",
        feedback=f"You asked: {question}\nThe operator's default is the ruling: {default}",
        question=question,
        decisions=[(f"{question} Took the default: {default}", f"away drop {row.id}")],
    )


def after_review(row: RowState) -> Pause | SendBack | TakeReview | Finish:
    """Return what follows a reviewer's launch. Work that it objects to goes back only once."""
    launch = row.launches[-1]
    # A review is not worth waiting out a flaky service for, or paying for twice.
    if launch.kind not in ("budget", "transient") and (why := launch.pause_reason):
        return Pause(why)
    verdict = launch.answer.verdict if launch.kind == "ok" else ""
    if verdict == "send_back":
        feedback = f"Your work passed its check, and a reviewer sent it back:\n\n{launch.summary}"
        if row.objections:
            why = f"a reviewer objected again: {launch.summary}"
            return Finish(
                RowResult("blocked", "blocked", why, feedback=feedback, doubts=row.doubts)
            )
        return SendBack("review", feedback, launch.summary)
    if verdict == "approve":
        return TakeReview("approved", launch.summary)
    return TakeReview("no verdict", launch.reason or launch.summary)


# When the work has been staged: the rules for landing


def _judge(row: RowState, evidence: Evidence, candidate: Candidate) -> Step:
    if (objection := _screen(row, evidence, candidate)) is not None:
        return objection
    queued, changed = row.queued, candidate.commit != candidate.base
    suite = evidence.suite if changed else ""
    runs = Runs(queued, suite, evidence.trees, evidence.checks, evidence.flaky)
    doubts: list[str] = []
    if row.request != "accept":
        if (step := _prove(row, evidence, runs, changed)) is not None:
            return step
        if changed and (hook_step := _run_hooks(row, evidence)) is not None:
            return hook_step
        doubts = _doubts(row, evidence, runs) if changed else []
    if _needs_review(row, evidence, doubts, changed):
        return Review(doubts)
    if evidence.is_withdrawn:
        return Finish(withdrawn())
    result = _done(row, evidence, candidate.commit if changed else "", doubts)
    paths = [path for _, path in candidate.changes]
    skipped = [run.command for run in evidence.checks if run.purpose == "hook" and not run.passed]
    result = result._replace(
        proof=runs.proof() if changed else "",
        files=paths[:MAX_FILES_LISTED],
        file_count=len(paths),
        hooks_ran=changed and bool(evidence.hooks) and row.request != "accept",
        hooks_skipped=skipped,
    )
    return Land(result) if changed else Finish(result)


def _screen(row: RowState, evidence: Evidence, candidate: Candidate) -> SendBack | Finish | None:
    """Return what keeps a candidate from being checked at all, if anything does."""
    if candidate.conflicts:
        return _after_conflict(row, evidence.settings, candidate)
    if found := evidence.forbidden:
        why = f"it cannot land, since {some_of(found)} (ALLOW_PATH lets a path through)"
        listed = "".join(f"- {reason}\n" for reason in found)
        feedback = f"Your work cannot land as it is:\n\n{listed}\nTake these out of your change."
        return _send_back(row, evidence, "forbidden", why, feedback)
    outside = outside_scope([path for _, path in candidate.changes], row.queued.scope)
    if outside and row.request != "accept":
        return _reject(row, evidence, f"it changes paths outside its scope: {some_of(outside)}")
    if evidence.ignored and _may_go_back(row, evidence, "ignored"):
        feedback = (
            f"Git ignores these files, so they will not land: {', '.join(evidence.ignored)}\n"
            "`git check-ignore -v FILE` shows the rule. If a file is part of your work, move it or"
            " add a `!` rule for it to .gitignore. If it is not, delete it."
        )
        return SendBack(f"git ignores {some_of(evidence.ignored)}", feedback, refusal="ignored")
    return None


def _run_hooks(row: RowState, evidence: Evidence) -> RunCheck | SendBack | Finish | None:
    """Return the next commit hook to run, or what follows from a refusal, or None."""
    runs = {run.command: run for run in evidence.checks if run.purpose == "hook"}
    for name in evidence.hooks:
        if not (run := runs.get(name)):
            return RunCheck("hook", name)
        if not run.passed and not run.missing:
            mend = " Give another `commit_message` in your answer." * (name == "commit-msg")
            feedback = f"The repository's {name} hook refused your commit.{mend}\n\n{run.output}"
            why = f"the {name} hook refused it" + (f": {run.headline}" if run.headline else "")
            return _send_back(row, evidence, "hook", why, feedback)
    return None


def _may_go_back(row: RowState, evidence: Evidence, refusal: SendBackReason) -> bool:
    has_agent = not (row.request or evidence.is_self_claimed)
    has_budget = row.attempt_usd < evidence.settings.budget_usd
    return has_agent and has_budget and row.refusals.count(refusal) < MAX_REFUSALS[refusal]


def _send_back(
    row: RowState, evidence: Evidence, refusal: SendBackReason, why: str, feedback: str
) -> SendBack | Finish:
    if _may_go_back(row, evidence, refusal):
        return SendBack(why, feedback, refusal=refusal)
    if evidence.is_self_claimed or row.request:
        return _reject(row, evidence, why, feedback)
    return Finish(RowResult("blocked", "blocked", why, feedback=feedback))


def _doubts(row: RowState, evidence: Evidence, runs: Runs) -> list[str]:
    """Return what the runs have not proved about a change."""
    kind, check, trees = row.queued.kind, runs.last("check"), evidence.trees
    if not check:
        # A reviewer could follow neither a researcher's sources, nor a project's or an
        # orchestrator's plan.
        has_own_plan = kind.is_wave or evidence.is_self_claimed
        return [] if kind.uses_web or has_own_plan else ["no check or test covers it"]
    if row.is_check_named and not check.counts and trees.before == trees.base:
        return ["the check that its agent named runs no test", *runs.doubts()]
    return runs.doubts()


def _prove(
    row: RowState, evidence: Evidence, runs: Runs, changed: bool
) -> RunCheck | Finish | None:
    """Return the next check to run or why the work is rejected, or None once all have passed."""
    not_done = "" if evidence.is_self_claimed or row.request else _why_not_done(row, changed)
    if not not_done and (proof := runs.next_proof()):
        return proof
    setup = runs.last("set-up")
    if setup and not setup.passed:
        return _after_failed_check(row, evidence, setup)
    if evidence.needs_setup and not setup and not row.queued.check:
        return RunCheck("set-up")  # Otherwise it comes with the check.
    if isinstance(step := runs.next_check(), Checked):
        return _after_failed_check(row, evidence, step)
    return step or (_reject(row, evidence, not_done) if not_done else None)


def is_likely_to_land(row: RowState, evidence: Evidence) -> bool:
    """Return whether the candidate lands with no further launch, if the runs to come all pass."""
    step, candidate = next_step(row, evidence), evidence.candidate
    if not (candidate and isinstance(step, RunCheck)):
        return isinstance(step, Land | Finish) and step.result.status == "done"
    has_failed = any(
        not run.passed and run.purpose in ("check", "suite") for run in evidence.checks
    )
    changed = candidate.commit != candidate.base
    runs = Runs(row.queued, evidence.suite, evidence.trees, evidence.checks, evidence.flaky)
    doubts = (
        (runs.doubts() if row.queued.check else _doubts(row, evidence, runs)) if changed else []
    )
    return not (has_failed or _needs_review(row, evidence, doubts, changed))


def _needs_review(row: RowState, evidence: Evidence, doubts: Sequence[str], changed: bool) -> bool:
    if row.request:
        return False
    if not doubts:
        is_always_read = row.queued.kind.is_reviewed and changed and not evidence.is_self_claimed
        return is_always_read and not row.review
    return not _is_approved(row, doubts) and row.review != "no verdict"


def _is_approved(row: RowState, doubts: Sequence[str]) -> bool:
    return row.review == "approved" and {*doubts} <= {*row.doubts}


def _why_not_done(row: RowState, changed: bool) -> str:
    """Return why the row is not done even though its check passes, or nothing."""
    launch, kind = row.last_work, row.queued.kind
    answer = launch.answer
    if answer.status == "unfinished" and not kind.is_wave:
        return f"the agent left it unfinished: {answer.follow_on or answer.summary}"
    if launch.kind != "ok" and not row.queued.check:
        return "it has no check that could show it finished"
    if changed:
        return ""
    if launch.denials and not answer.sources and not answer.rows:
        return f"the agent changed nothing, and was denied: {some_of(launch.denials)}"
    has_answered = (kind.finds_work and answer.status) or (
        kind.uses_web and (answer.sources or launch.summary)
    )
    return (
        "" if answer.status == "no_change_needed" or has_answered else "the agent changed nothing"
    )


def _after_failed_check(row: RowState, evidence: Evidence, check: Checked) -> Finish:
    why, feedback = failure_of(check, evidence.set_aside, evidence.altered_setup)
    if check.missing and not evidence.is_self_claimed:
        return Finish(lacking(check.missing))
    if evidence.follow_on:
        said = "checkpoint; the wave's check does not pass yet"
        decisions, new_rows = row.last_work.answer.decisions, evidence.follow_on
        return Finish(RowResult("done", "checkpoint", said, decisions=decisions, new_rows=new_rows))
    return _reject(row, evidence, why, feedback)


def _reject(row: RowState, evidence: Evidence, why: str, feedback: str = "") -> Finish:
    """Refuse the work. Unless its agent was merely cut off, the gates decide what follows."""
    launch, settings, feedback = row.last_work, evidence.settings, feedback or f"Not landed: {why}."
    if row.request:
        return Finish(parked(why)._replace(feedback=feedback))
    if evidence.is_self_claimed:
        return Finish(_spend_attempt(row, settings, why))  # An orchestrator has no gates.
    goes_on = has_next_model(settings, row.queued, launch.model)
    if launch.kind != "ok":
        result = _spend_attempt(row, settings, f"{launch.reason or launch.kind}; {why}", feedback)
    elif row.gates_none or goes_on:
        result = _spend_attempt(row, settings, why, feedback)
    else:
        result = RowResult("blocked", "blocked", why, feedback=feedback)
    return Finish(result._replace(changed_nothing=not (row.work or goes_on)))


def _after_conflict(row: RowState, settings: Settings, candidate: Candidate) -> SendBack | Finish:
    paths = some_of(candidate.conflicts)
    if row.last_work.tip == candidate.base:  # The agent has had this very conflict already.
        return _reject(row, Evidence(settings), f"conflict markers remain in {paths}")
    why = f"it conflicts with the branch in {paths}"
    if row.request:
        return Finish(parked(why))
    if row.conflict_rounds < MAX_CONFLICT_ROUNDS and row.attempt_usd < settings.budget_usd:
        return SendBack(why)
    return Finish(_spend_attempt(row, settings, why))


def _done(row: RowState, evidence: Evidence, commit: str, doubts: Sequence[str]) -> RowResult:
    queued, answer = row.queued, row.last_work.answer
    standing: Standing = "verified" if commit else "no-op"
    needed_nothing = answer.status == "no_change_needed" and not evidence.is_self_claimed
    if row.request == "accept":
        evidence_text = f"{commit[:7] or 'no change'}; accepted by the operator without a check"
        return RowResult("done", "accepted", evidence_text, commit=commit, flags=evidence.flags)
    if doubts:
        standing = "reviewed" if _is_approved(row, doubts) else "unverified"
    elif not queued.check and (commit or not needed_nothing):
        standing = "unverified"
    said = [
        commit[:7] or "no change",
        (queued.expect or "check passed") if queued.check else "no check",
    ]
    if doubts:
        said.append(f"{standing}, since {doubts[0]}")
    if answer.sources:
        said.append("sources: " + some_of(answer.sources))
    result = RowResult(
        "done",
        standing,
        "; ".join(said),
        commit=commit,
        doubts=doubts,
        flags=evidence.flags,
        decisions=answer.decisions,
        new_rows=evidence.follow_on,
    )
    if not queued.kind.finds_work:
        return result
    found = discovery.sort_suggestions(answer, evidence.known_items, evidence.test_commands)
    what = f"found {len(found.rows)} row(s)" if found.rows else "no tier-1 work found"
    examined = f"; examined {some_of(answer.sources)}" if answer.sources else ""
    return result._replace(evidence=what + examined, new_rows=found.rows, proposals=found.proposals)


def outside_scope(paths: Sequence[str], scope: Sequence[str]) -> list[str]:
    """Return the paths that no glob covers. As in git, `*` crosses folders."""
    plain = [glob.removeprefix("./").strip("/") for glob in scope]
    if not plain or "." in plain or "" in plain:
        return []
    globs = {form for glob in plain for form in (glob, glob.replace("**/", ""), f"{glob}/*")}
    return [
        path
        for path in paths
        if path not in plain and not any(fnmatchcase(path, glob) for glob in globs)
    ]


def failure_of(
    check: Checked, set_aside: Sequence[str] = (), altered_setup: Sequence[str] = ()
) -> tuple[str, str]:
    """Describe a failed check: briefly for the row's evidence, and in full for the next prompt."""
    said = "\n".join([check.command, *filter(_NOT_FOUND.search, check.output.splitlines())])
    missed = [
        path
        for path in set_aside
        if path in said and re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", said)
    ]
    problem = check.problem
    if missed:
        problem += f"; git ignores {some_of(missed)}, so that cannot land"
    if altered_setup:
        problem += f"; its edits to {some_of(altered_setup)}, which the set-up made, were undone"
    return (
        f"{check.purpose} failed ({problem})" + (f": {check.headline}" if check.headline else ""),
        f"The watchdog ran the {check.purpose} `{check.command}` on your work, without the"
        " git-ignored files that you made or your edits to installed packages. It failed"
        f" ({problem}). Its output ends:\n\n{check.output}",
    )
