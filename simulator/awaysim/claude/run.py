"""One process of the fake CLI, as timed actions.

Its host calls `start`, then `advance` each time `delay` seconds have passed, and carries out the
actions that they return, until one is an Exit. A run can be pickled beside its FakeClaude.
"""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple, Protocol

from awayrun.ports import Force
from awayrun.queue.row import Row
from awaysim.claude import stream
from awaysim.claude.account import ROUNDING_USD, SHARED_WINDOWS, Refusal
from awaysim.claude.script import FakeClaude, Launch, Session
from awaysim.scenario.shell import Edit

__all__ = ["Action", "Commit", "Edit", "Exit", "MarkRow", "Orphan", "Print", "Record", "Spend"]
RETRY_SECONDS = 180
USUAL_LIMIT_SECONDS = 3600
EXIT_TERMINATED = 143
EXIT_KILLED = -9


class Print(NamedTuple):
    data: bytes
    to_stderr: bool = False


class Record(NamedTuple):
    """Append to one of the program's own files. The path is from the home folder."""

    path: str
    data: bytes


class Spend(NamedTuple):
    """One model response. The account has been charged already."""

    usd: float
    billed: bool  # It was billed to paid overage or an API key.
    turn: int  # Turns count from 1 within the step, and go on across a resume.
    turns: int


class Orphan(NamedTuple):
    """Start a process that outlives this one."""


class MarkRow(NamedTuple):
    """Change cells of queue.md under the queue lock, as a self-claiming agent does."""

    row_id: str
    cells: Mapping[str, str]
    leased: bool = False  # If this is set, `lease_until` is set to one lease from now.


class Commit(NamedTuple):
    """Commit this process's edits in its working folder."""

    message: str


class Exit(NamedTuple):
    code: int  # A negative code means that the process dies of that signal.


Action = Print | Record | Edit | Spend | Orphan | MarkRow | Commit | Exit


class Output(Protocol):
    """The lines that one process prints."""

    def init(self, by_api_key: bool) -> str: ...
    def response(self, number: int, usd: float) -> str: ...
    def retry(self) -> str: ...
    def success(self, text: str, answer: Mapping[str, Any] | None) -> str: ...
    def failure(self, failure: stream.Failure) -> str: ...
    def totals(
        self, session_usd: float, own_usd: float, turns: int, denied: Sequence[str]
    ) -> str: ...
    def unknown_session(self, message: str) -> str: ...


class Run:
    def __init__(self, claude: FakeClaude, launch: Launch, row: Row | None) -> None:
        """Prepare a run on `row`, which for an orchestrator is the row that it will claim."""
        account = claude.services[launch.account].account
        known = claude.sessions.get(launch.session_id)
        self.launch = launch
        self.row = row
        self.delay = 0.0
        self.spent_usd = 0.0
        self.ending = ""  # This becomes a kind of outcome, "hang" or "session_gone".
        self.refusal: Refusal | None = None  # This is set if the service ended the run.
        self.by_api_key = launch.has_api_key or account.api_key == "settings"
        model = launch.model or (known.model if known else account.default_model)
        self.family = next((name for name in stream.MODELS if name in model.lower()), "")
        self._session = known or Session(model, launch.account)
        self._model = model
        earlier = claude.last_sessions.get(launch.subject) if launch.role == "work" else None
        self.takes_over = bool(earlier and earlier.plan and earlier.account != launch.account)
        if earlier and self.takes_over:
            # It finishes the other engine's step, and repeats a response to read the work so far.
            self._session.plan, self._session.turns_done = (
                earlier.plan,
                max(earlier.turns_done - 1, 0),
            )
        self._continues = self._session.plan is not None and (launch.resumed or not known)
        self.plan = (self._continues and self._session.plan) or claude.next_plan(launch, row)
        self._stream: Output = stream.Stream(launch.session_id, model, self.family)
        self.turns = 0
        self._retry_until: float | None = None
        self._quota_line = ""
        self._exit_code: int | None = None  # This is set once the result is printed.

    @property
    def turns_left(self) -> int:
        return self.plan.turns - self._session.turns_done * self._continues

    def start(self, claude: FakeClaude) -> list[Action]:
        launch, step = self.launch, self.plan.step
        known = launch.session_id in claude.sessions
        if launch.resumed and not known:
            message = f"No conversation found with session ID: {launch.session_id}"
            self.ending = "session_gone"
            result = Print(self._stream.unknown_session(message).encode())
            return [result, Print(f"{message}\n".encode(), True), Exit(1)]
        if known and not launch.resumed:
            message = f"Error: Session ID {launch.session_id} is already in use.\n"
            return [Print(message.encode(), True), Exit(1)]
        if launch.persists and launch.session_id:
            claude.sessions[launch.session_id] = self._session
        self._session.model = self._model
        self.delay = self.plan.first_seconds + (0 if self._continues else step.silent)
        banner = [Print(f"{step.banner}\n".encode())] if step.banner else []
        return [*banner, *self._print(self._stream.init(self.by_api_key))]

    def advance(self, claude: FakeClaude, now: float) -> list[Action]:
        if self._exit_code is not None:
            return [Exit(self._exit_code)]
        # After a trip through pickle, the account's copy is the one that counts.
        session = self._session = claude.sessions.get(self.launch.session_id, self._session)
        if not self.family:
            return self._fail("usage_error", f"There's an issue with the model ({self._model}).")
        if refusal := claude.services[self.launch.account].refusal(
            now, self.family, self.by_api_key
        ):
            return self._meet(claude, refusal, now)
        self._retry_until = None
        if self.launch.role == "work":
            claude.last_sessions[self.launch.subject] = session
        actions = [] if self._continues else self._begin(claude)
        if session.turns_done < self.plan.turns:
            actions += self._respond(claude, now)
        if self.spent_usd >= self.launch.budget_usd - ROUNDING_USD:
            # Whoever resumes this pays again for the answer that was lost.
            session.turns_done = min(session.turns_done, self.plan.turns - 1)
            session.plan = None if self.plan.step.ends == "budget" else session.plan
            return actions + self._fail("budget")
        if session.turns_done >= self.plan.turns:
            session.plan = None
            return actions + self._end(claude, now)
        if self.turns >= self.launch.max_turns:
            self.turns += 1
            return actions + self._fail("max_turns")
        self.delay = self.plan.gap_seconds
        return actions

    def signal(self, claude: FakeClaude, force: Force) -> list[Action]:
        """Return the actions that follow a signal, which are none if it is ignored."""
        self._session = claude.sessions.get(self.launch.session_id, self._session)
        if force in self.plan.step.ignores:
            return []
        if not self._continues and self._retry_until is None and self._exit_code is None:
            self._begin(claude)  # Otherwise the next launch would take the same step and hang too.
        if force == "kill":
            return [Exit(EXIT_KILLED)]
        if self._exit_code is not None:
            return [Exit(EXIT_TERMINATED if force == "terminate" else self._exit_code)]
        if force == "terminate":
            self._session.cost_usd += self.spent_usd
            return [Exit(EXIT_TERMINATED)]
        return [*self._result(self._stream.failure(stream.FAILURES["interrupted"])), Exit(0)]

    def _begin(self, claude: FakeClaude) -> list[Action]:
        """Use up the step. A launch that the service refuses at once does not get this far."""
        claude.take(self.launch, self.row)
        self._continues = True
        self._session.plan, self._session.turns_done = self.plan, 0
        actions: list[Action] = [Orphan()] * self.plan.step.orphans
        if self.launch.role == "orchestrate" and self.row and self.plan.turns:
            cells = {"status": "claimed", "claimed_by": self.launch.tag}
            cells["attempts"] = str(self.row.attempts + 1)
            actions.append(MarkRow(self.row.id, cells, leased=True))
        return actions

    def _respond(self, claude: FakeClaude, now: float) -> list[Action]:
        plan, session, service = self.plan, self._session, claude.services[self.launch.account]
        self.turns += 1
        self.spent_usd += plan.turn_usd
        session.turns_done += 1
        session.used_usd += plan.turn_usd
        printed = self._print(self._stream.response(self.turns, plan.turn_usd))
        overage = None
        if not self.by_api_key:
            overage = service.charge(now, self.family, plan.turn_usd)
            limits = [*service.blockers(now, self.family), overage] if overage else []
            printed += self._tell_quota(claude, now, limits, bool(overage))
        billed = self.by_api_key or bool(overage)
        actions = [Spend(plan.turn_usd, billed, session.turns_done, plan.turns), *printed]
        if session.turns_done == 1:
            actions += plan.first_edits
        if session.turns_done == plan.turns:
            actions += plan.last_edits
        return actions

    def _meet(self, claude: FakeClaude, refusal: Refusal, now: float) -> list[Action]:
        if refusal.kind == "transient" and self.launch.retries:
            if self._retry_until is None:
                self._retry_until = now + RETRY_SECONDS
            if now < self._retry_until:
                self.delay = min(self._retry_until, refusal.until) - now
                return self._print(self._stream.retry())
        return self._refused(claude, refusal, now)

    def _refused(
        self, claude: FakeClaude, refusal: Refusal, now: float, says: str = ""
    ) -> list[Action]:
        self.refusal = refusal
        if refusal.kind != "limit":
            return self._fail(refusal.kind, says)
        limits = [*claude.services[self.launch.account].blockers(now, self.family), refusal]
        message = says or self._limit_message(claude, refusal, now)
        return self._tell_quota(claude, now, limits, False) + self._fail("limit", message)

    def _tell_quota(
        self, claude: FakeClaude, now: float, limits: list[Refusal], is_billed: bool
    ) -> list[Action]:
        """Tell of the windows if they have changed. The last of `limits` is the one to name."""
        service = claude.service
        named, may_bill = limits[-1] if limits else None, service.account.overage
        line = stream.rate_limit(service.windows(now, limits), named, is_billed, may_bill)
        is_news, self._quota_line = line != self._quota_line, line
        return self._print(line) if is_news else []

    def _limit_message(self, claude: FakeClaude, limit: Refusal, now: float) -> str:
        return stream.limit_message(limit, now, claude.zone)

    def _failure(self, kind: str) -> stream.Failure:
        return stream.FAILURES[kind]

    def _end(self, claude: FakeClaude, now: float) -> list[Action]:
        step = self.plan.step
        actions: list[Action] = [Print(step.stderr.encode(), True)] if step.stderr else []
        if step.stdout is not None:
            actions.append(Print(step.stdout.encode()))
        self.ending = step.ends
        match step.ends:
            case "ok":
                answer = self.plan.answer if self.launch.wants_answer else None
                actions += self._record() + self._result(self._stream.success(step.says, answer))
                return actions + self._leave(0)
            case "hang":
                self.delay = inf
                return actions
            case "killed":
                return [*actions, Exit(EXIT_KILLED if step.exit_code is None else step.exit_code)]
            case "limit" | "transient" | "auth" | "billing":
                usual = USUAL_LIMIT_SECONDS if step.ends == "limit" else 0
                lasts = usual if step.lasts is None else step.lasts
                if step.until is not None:
                    lasts = max(claude.moments[step.until] - now, 0)
                is_shared = step.window in SHARED_WINDOWS  # Codex has none of claude's models.
                window = step.window if is_shared or not self.launch.account else "five_hour"
                refusal = claude.services[self.launch.account].impose(
                    step.ends, now, lasts, window, step.reset_as, step.reset_off_by
                )
                return actions + self._refused(claude, refusal, now, step.says)
            case "max_turns" if self.launch.max_turns < inf:
                self.turns = int(self.launch.max_turns) + 1
        return actions + self._fail(step.ends, step.says)

    def _record(self) -> list[Action]:
        """Return the actions with which an orchestrator commits its work and marks its row."""
        if self.launch.role != "orchestrate" or not self.row:
            return []
        answer = self.plan.answer or {"status": "done", "summary": ""}
        commit = Commit(f"feat(away): {self.row.id}")
        if answer["status"] == "unfinished":
            return [commit]
        cells = {"status": "blocked" if answer["status"] == "question" else "done"}
        cells |= {"claimed_by": "", "lease_until": ""}
        cells["evidence"] = answer.get("question") or answer["summary"]
        return [commit, MarkRow(self.row.id, cells)]

    def _fail(self, kind: str, says: str = "") -> list[Action]:
        self.ending, failure = kind, self._failure(kind)
        start = self._stream.failure(failure._replace(text=says) if says else failure)
        return self._result(start) + self._leave(1)

    def _result(self, start: str) -> list[Action]:
        self._session.cost_usd += self.spent_usd
        denied = self.plan.step.denied if self.turns else ()
        totals = self._stream.totals(self._session.cost_usd, self.spent_usd, self.turns, denied)
        return self._print(start + totals)

    def _leave(self, usual_code: int) -> list[Action]:
        step = self.plan.step
        self._exit_code = usual_code if step.exit_code is None else step.exit_code
        self.delay = step.lingers
        return [] if step.lingers else [Exit(self._exit_code)]

    def _print(self, text: str) -> list[Action]:
        return [Print(text.encode())] if self.plan.step.stdout is None else []
