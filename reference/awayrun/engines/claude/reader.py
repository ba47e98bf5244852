"""Reads one run's output as it arrives, in constant memory, and judges how the run ended.

`judge` goes by the fields of events where there are any, and otherwise by the words. The wording is
imported only when it is needed, so that a success never pays for it.
"""

from typing import TYPE_CHECKING, NamedTuple

from awayrun.engines.claude.events import (
    MODEL_FAMILIES,
    SESSION_IS_GONE,
    SHARED_WINDOWS,
    EventLog,
    error_text,
    is_aborted,
    is_failure,
    is_refusal,
    latest_spent_reset,
    refusal_scope,
    utilizations,
)
from awayrun.engines.framing import Framer
from awayrun.engines.output import (
    OK,
    SIGNAL_EXITS,
    Event,
    Excerpt,
    decoding,
    epoch,
    mapping,
    number,
    parse_answer,
    short_line,
    string,
)
from awayrun.outcomes import UNNAMED_MODEL, Kind, Outcome, RunFacts

if TYPE_CHECKING:
    from datetime import tzinfo

MAX_MESSAGE_CHARS = 1024
MAX_MATCHES_PER_PHRASE = 16
# Matching every family against every line would cost far more than reading them.
LIMIT_PHRASES = ("imit reached", "ve hit your", "ve reached your", " resets ")
INTERRUPTED = Outcome("killed", "Interrupted")
GUARD_REFUSAL_EXIT = 75
GUARD_REFUSAL = "CLAUDE_QUOTA_CIRCUIT_OPEN"
TIMEOUT_EXIT = 124
WINDOWS_CTRL_C_EXIT = 0xC000013A
# The fields are in order of trust. Values that have several meanings, such as `rate_limit` and
# `invalid_request`, are left to the wording.
KINDS: dict[str, dict[str, Kind]] = {
    "subtype": {
        "error_max_turns": "max_turns",
        "error_max_budget_usd": "budget",
        "error_max_structured_output_retries": "transient",
    },
    "terminal_reason": {
        "max_turns": "max_turns",
        "budget_exhausted": "budget",
        "prompt_too_long": "context",
        "blocking_limit": "context",
    },
    "api_error": {
        "usage_limit_reached": "limit",
        "no_credential": "auth",
        "token_revoked": "auth",
        "request_forbidden": "auth",
        "org_disabled_credential": "auth",
        "prompt_too_long": "context",
        "request_too_large": "context",
        "max_output_tokens": "context",
        "connection_failed": "transient",
        "request_timeout": "transient",
    },
    "stop_reason": {"refusal": "usage_error"},
    "error": {
        "authentication_failed": "auth",
        "billing_error": "billing",
        "model_not_found": "usage_error",
        "server_error": "transient",
    },
}


class OutputReader:
    def __init__(self) -> None:
        self.facts = RunFacts()  # It is updated as whole events arrive.
        self._events = EventLog(self.facts)
        self._text = Excerpt(_last_limit)
        self._stderr = Excerpt(_last_limit)
        self._framer = Framer(self._events.take, self._text.add, self._events.commands.take_result)
        self._feed, self._feed_stderr = decoding(self._framer.feed), decoding(self._stderr.add)

    @property
    def side_file(self) -> str | None:
        return ""

    def feed(self, chunk: bytes) -> None:
        self._feed(chunk)

    def feed_stderr(self, chunk: bytes) -> None:
        self._feed_stderr(chunk)

    def finish(self, exit_code: int | None, now: float, zone: "tzinfo") -> Outcome:
        """Return the outcome, from the output alone if there is no exit code.

        `zone` applies to reset times that name no zone.
        """
        self._framer.close()
        text = self._text.text().removeprefix("\ufeff")
        stderr = self._stderr.text()
        outcome = judge(EndedRun(self._events, text, stderr, exit_code, now, zone))
        facts = self.facts
        if not facts.has_result and not self._events.has_started:
            facts.text = text.strip()
            if outcome.kind == "ok":
                facts.answer = parse_answer(facts.text)
        facts.session_is_gone |= outcome.kind == "usage_error" and SESSION_IS_GONE in outcome.reason
        if outcome.kind in ("error", "usage_error"):
            self._note_lasting_cause(outcome)
        if self._events.quota.get("overageInUse") is True and _plan_has_room(self._events.quota):
            facts.model_on_credits = _family_of(facts.model)
        if outcome.scope == UNNAMED_MODEL:
            return outcome._replace(scope=_family_of(facts.model))
        return outcome

    def _note_lasting_cause(self, outcome: Outcome) -> None:
        from awayrun.engines.claude.wording import is_too_old, spoils_session

        fields = self._events.api_error | (self._events.result or {})
        is_stated = fields.get("api_error") == "tool_history_mismatch"
        self.facts.session_is_spoilt = is_stated or spoils_session(outcome.reason)
        self.facts.cli_is_too_old = outcome.kind == "usage_error" and is_too_old(outcome.reason)


def _family_of(model: str) -> str:
    return next((family for family in MODEL_FAMILIES if family in model), UNNAMED_MODEL)


def _plan_has_room(quota: Event) -> bool:
    """Return whether a `rate_limit_info` shows the windows that all models share, none spent."""
    is_shown = any(name in SHARED_WINDOWS for name in utilizations(quota))
    return is_shown and not latest_spent_reset(quota, SHARED_WINDOWS)


def _last_limit(text: str) -> str:
    starts = set()
    for phrase in LIMIT_PHRASES:
        found = len(text)
        for _ in range(MAX_MATCHES_PER_PHRASE):
            found = text.rfind(phrase, 0, found)
            if found < 0:
                break
            found = text.rfind("\n", 0, found) + 1
            starts.add(found)
    if not starts:
        return ""
    from awayrun.engines.claude.wording import announces_limit

    for start in sorted(starts, reverse=True):
        message = text[start : start + MAX_MESSAGE_CHARS]
        if announces_limit(message.partition("\n")[0]):
            return message
    return ""


class EndedRun(NamedTuple):
    events: EventLog
    text: str  # Whatever on stdout was not an event.
    stderr: str
    exit_code: int | None
    now: float
    zone: "tzinfo"

    @property
    def was_signalled(self) -> bool:
        code = self.exit_code or 0
        return code < 0 or code in SIGNAL_EXITS or code in (TIMEOUT_EXIT, WINDOWS_CTRL_C_EXIT)


def judge(run: EndedRun) -> Outcome:
    events = run.events
    if run.exit_code == 0 and not events.has_started and run.text.strip():
        result = events.result or {}
        # Only `error_*` results ever come with exit 0. Any other is one that an answer quotes.
        if not string(result.get("subtype")).startswith("error"):
            return _judge_answer(run.text)
    if events.result is not None:
        if not is_failure(events.result):
            return OK
        return INTERRUPTED if is_aborted(events.result) else _judge_failure(events.result, run)
    if events.api_error:
        return _judge_failure(events.api_error, run)
    if run.exit_code == 0 and not events.has_started:
        return OK
    return _judge_without_result(run)


def _judge_answer(text: str) -> Outcome:
    """Judge text that came with exit 0, which is an answer unless it is one of two failures."""
    text = text.strip()
    if text == "Execution error":
        return INTERRUPTED
    if text.startswith("Error: Reached max turns (") and text.endswith(")"):
        return Outcome("max_turns", short_line(text))
    return OK


def _judge_failure(event: Event, run: EndedRun) -> Outcome:
    message = run.events.api_error
    fields = message | event
    text = error_text(event) or error_text(message)
    reason = short_line(text) or short_line(fields.get("subtype")).removeprefix("success")
    kind = _stated_kind(fields)
    refusal = _refusal(run.events)
    status = int(number(fields.get("api_error_status")) or 0)
    if kind is None and refusal and (status == 429 or fields.get("error") == "rate_limit"):
        kind = "limit"
    if kind == "auth" or status == 401:
        from awayrun.engines.claude.wording import is_refresh_race

        kind = "transient" if is_refresh_race(text) else kind
    if kind not in (None, "limit", "billing"):
        return Outcome(kind, reason or kind)
    if refusal.get("rateLimitType") == "overage" and _plan_has_room(refusal) and kind:
        # Credits were wanted although the plan has room, so this model is paid from them alone.
        return Outcome("billing", reason, UNNAMED_MODEL)
    if kind == "limit" and epoch(refusal.get("resetsAt")) and refusal_scope(refusal):
        return _refined_limit(Outcome("limit", reason), refusal)

    from awayrun.engines.claude.wording import read_error

    worded = read_error(text, status, run.now, run.zone)
    if kind and not (worded and worded.kind in ("limit", "billing")):
        worded = Outcome(kind, reason or kind)
    if worded is None:
        return _unexplained(run, reason)
    if worded.kind == "limit" or (worded.kind == "billing" and epoch(refusal.get("resetsAt"))):
        return _refined_limit(worded, refusal)
    return worded


def _stated_kind(fields: Event) -> Kind | None:
    for name, kinds in KINDS.items():
        if kind := kinds.get(string(fields.get(name))):
            return kind
    return "usage_error" if fields.get("startup_failure_reason") else None


def _refusal(events: EventLog) -> Event:
    """Return the `rate_limit_info` of the limit that refused the run, or {} if none did."""
    own = mapping(mapping(events.api_error.get("api_error_params")).get("rate_limit_info"))
    if not own:
        return events.quota if is_refusal(events.quota) else {}
    windows = {"unifiedWindows": events.quota.get("unifiedWindows")}
    return windows | own if is_refusal(own) else {}


def _refined_limit(worded: Outcome, refusal: Event) -> Outcome:
    reason = worded.reason or "Usage limit reached"
    scope = refusal_scope(refusal) or worded.scope or "all"
    resets_at = epoch(refusal.get("resetsAt")) or worded.resets_at
    shared_reset = latest_spent_reset(refusal, SHARED_WINDOWS)
    # Spent credits stop mattering as soon as the plan's own windows reset.
    is_overage = refusal.get("rateLimitType") == "overage"
    if shared_reset and (is_overage or shared_reset >= (resets_at or 0)):
        return Outcome("limit", reason, "all", shared_reset)
    return Outcome("limit", reason, scope, resets_at)


def _judge_without_result(run: EndedRun) -> Outcome:
    if run.exit_code in (GUARD_REFUSAL_EXIT, None) and GUARD_REFUSAL in run.stderr:
        refusal = run.stderr[run.stderr.rindex(GUARD_REFUSAL) :]
        return Outcome("transient", short_line(refusal.partition("\n")[0]))

    from awayrun.engines.claude.wording import read_output

    has_failed = bool(run.exit_code) and not run.was_signalled
    if worded := read_output(run.text, run.now, run.zone, has_failed=has_failed):
        return worded
    if run.exit_code is None and run.text.strip() and not run.events.has_started:
        return _judge_answer(run.text)
    if not run.was_signalled and (
        worded := read_output(run.stderr, run.now, run.zone, has_failed=True)
    ):
        return worded
    return _unexplained(run, "")


def _unexplained(run: EndedRun, reason: str) -> Outcome:
    from awayrun.engines.claude.wording import last_meaningful_line

    code = run.exit_code
    has_result = run.events.result is not None
    if not has_result and (run.was_signalled or (not code and run.events.has_started)):
        ending = f"Killed (exit {code})" if code else "Ended without a result"
        return Outcome("killed", reason or last_meaningful_line(run.stderr) or ending)
    if not reason and (refusal := _refusal(run.events)):
        return _refined_limit(Outcome("limit"), refusal)
    reason = reason or last_meaningful_line(run.stderr) or last_meaningful_line(run.text)
    return Outcome("error", reason or (f"Failed (exit {code})" if code else "Gave no result"))
