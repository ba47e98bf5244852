"""The account's circuit breaker, which is a function of its stored state and the time.

The state is a list of holds. A call may go ahead when no hold applies to its model and caller. A
hold ends when its time is up or a probe passes. The notices at the end tell the operator so.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from math import ceil
from typing import Any, Literal, NamedTuple

from awayrun.outcomes import OUTCOMES, UNNAMED_MODEL, Outcome, RunFacts

HoldKind = Literal["limit", "outage", "auth", "billing", "overage", "manual"]

# Without a stated reset, the delay before a probe starts at the first and doubles up to the second.
PROBE_DELAYS_SECONDS: dict[HoldKind, tuple[int, int]] = {
    "outage": (15, 60),
    "auth": (120, 120),
    "limit": (300, 600),
    "billing": (240, 240),
}
LONG_WAIT_PROBE_SECONDS = 1800
# A message drops the seconds of its reset, so a limit may outlast it by a minute.
JUST_PASSED_SECONDS = 90
JUST_PASSED_PROBE_SECONDS = 10
STATE_VERSION = 1
PROBE_TIMEOUT_SECONDS = 90
# Other callers leave a probe this long to the one that took it.
PROBE_LEASE_SECONDS = PROBE_TIMEOUT_SECONDS + 15
MAX_SKIPPED_LABELS = 100
SILENCE_SECONDS = 86_400
# The file's `reason` for each kind of hold that an outcome opens.
REASONS: dict[HoldKind, str] = {
    "limit": "quota-message",
    "billing": "billing",
    "auth": "auth",
    "outage": "repeated-exit-1",
}
KIND_OF_REASON: dict[str, HoldKind] = {reason: kind for kind, reason in REASONS.items()}
HOLD_NAMES = {"outage": "repeated failures", "billing": "billing stop", "overage": "paid overage"}
TIME_FORMAT = "%a %Y-%m-%d %H:%M %Z"
RECOVER = "away health --recover"
ADVICE = {
    "auth": f"Log in again with `claude auth login`, then run: {RECOVER}",
    "billing": f"Mend the billing, then run: {RECOVER}",
    "manual": "To end it now: claude-quota-guard --reset",
    "overage": "To spend anyway: claude-quota-guard --reset (a job needs CLAUDE_GUARD_BILLING=api)",
}
# The guard knows only Claude's account, so this advice serves the others.
OTHERS_ADVICE = {
    "auth": f"Log in again with `{{}} login`, then run: {RECOVER}",
    "billing": ADVICE["billing"],
    "overage": "To spend anyway, arm with --allow-overage",
    "manual": "It ends at that time",
}
# Logging in does not mend every `auth` hold. The first pattern found in claude's words counts.
AUTH_REMEDIES = {
    r"\bterms\b": "Accept the terms at claude.ai with the account that claude uses",
    r"key.?helper": "Mend the apiKeyHelper script that claude's settings name",
    r"\b(?:aws|google cloud|azure)\b": "Renew the credentials of the cloud provider",
    r"disabled|suspended|on hold": "Ask the account's administrator or support to restore access",
    r"(?:invalid|incorrect) (?:x-)?api.key(?!.*/login)": "Mend or remove that key",
}
DEFAULT_MODEL = "default"  # The CLI takes this name for the model that it would use anyway.


class Hold(NamedTuple):
    """A hold is one reason why the breaker is open, with the time at which to probe it."""

    kind: HoldKind
    scope: str  # "all", or a model family.
    reason: str  # `--status` shows this.
    detail: str  # This is what claude said.
    opened_at: float
    until: float
    stated: bool = False  # `until` is a stated reset rather than the cooldown.
    probe_at: float | None = None  # It is None for a hold that is never probed.
    probes: int = 0
    met_by: tuple[str, ...] = ()  # The models that were asked for; "" is the default model.
    caller: str = ""  # It is set when only this caller is paused.
    announced: bool = True

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.scope, self.caller

    def blocks(self, model: str, caller: str) -> bool:
        if self.caller and self.caller != caller:
            return False
        return self.scope == "all" or self.scope in model.lower() or model in self.met_by

    def with_next_probe(self, now: float, just_passed: bool = False) -> "Hold":
        if just_passed:
            return self._replace(probe_at=now + JUST_PASSED_PROBE_SECONDS, probes=0)
        if self.stated:
            return self._replace(probe_at=now + LONG_WAIT_PROBE_SECONDS)
        first, longest = PROBE_DELAYS_SECONDS[self.kind]
        delay = min(first * 2 ** min(self.probes, 16), longest)
        return self._replace(probe_at=now + delay, probes=self.probes + 1)


def stored_time(value: object) -> float:
    """Return a number from a file that people may edit, or 0 unless it is a plausible time."""
    return value if isinstance(value, int | float) and 0 < value < 1e11 else 0


def read_hold(stored: Any) -> Hold | None:
    try:
        hold = Hold(**{name: stored[name] for name in Hold._fields if name in stored})
        return hold._replace(
            scope=str(hold.scope),
            opened_at=stored_time(hold.opened_at),
            until=stored_time(hold.until),
            probe_at=stored_time(hold.probe_at) or None,
            probes=int(hold.probes),
            met_by=tuple(hold.met_by),
        )
    except (TypeError, ValueError):
        return None


class BreakerSettings(NamedTuple):
    cooldown_seconds: int = 21600
    failure_window_seconds: int = 600
    failure_threshold: int = 3


class Call(NamedTuple):
    model: str  # It is empty for the default model.
    caller: str  # Whose login it used.
    started_at: float
    is_probe: bool = False


class Gate(NamedTuple):
    """A gate says why a call may not go ahead."""

    hold: Hold  # Of the holds that apply, this one can be counted on to last longest.
    probe_at: float | None  # It is None if one of the holds is never probed.
    changes_at: float  # When the first of the holds ends.


class Transition(NamedTuple):
    opened: bool
    hold: Hold
    skipped: dict[str, int]  # On closing: how often each job was skipped.


class Breaker:
    """This is the breaker at one instant. It changes `state` in place and lists `transitions`."""

    def __init__(
        self, state: dict[str, Any], now: float, settings: BreakerSettings | None = None
    ) -> None:
        self.state, self.now, self.settings = state, now, settings or BreakerSettings()
        self.transitions: list[Transition] = []
        self.silent_since: float | None = None  # `check_silence` sets this.
        self.holds = [hold for hold in map(read_hold, self._part("holds", list)) if hold]
        if not (self.holds or state.get("open_until")):
            return
        if stored_time(state.get("open_until")) != self._open_until():
            self._follow_outside_edit()
        self._close([hold for hold in self.holds if hold.until <= now])

    def gate(self, model: str, caller: str, ignore: HoldKind | None = None) -> Gate | None:
        """Return why this call may not go ahead, or None if it may."""
        holds = self.holds and [
            each for each in self._blocking(model, caller) if each.kind != ignore
        ]
        if not holds:
            return None
        probes = [hold.probe_at for hold in holds if hold.probe_at is not None]
        return Gate(
            max(holds, key=lambda it: (it.stated, it.stated or not it.probe_at, it.until)),
            max(probes) if len(probes) == len(holds) else None,
            min(hold.until for hold in holds),
        )

    def take_probe(self, model: str, caller: str, ignore: HoldKind | None = None) -> bool:
        """Return True to the one caller who must now probe and `record` the result."""
        gate = self.gate(model, caller, ignore)
        if not gate or gate.probe_at is None or gate.probe_at > self.now:
            return False
        for hold in self._blocking(model, caller):
            if hold.probe_at is not None:
                self._put(hold._replace(probe_at=self.now + PROBE_LEASE_SECONDS))
        return True

    def record(self, call: Call, outcome: Outcome, facts: RunFacts) -> None:
        if outcome.scope == UNNAMED_MODEL:
            outcome = outcome._replace(scope=_scope_of(call))
        if facts.session_is_spoilt:
            outcome = Outcome("killed")  # One session's trouble says nothing of the service.
        self.note_windows(call, facts.windows)
        tested = [
            hold
            for hold in self._blocking(call.model, call.caller)
            if hold.probe_at is not None and hold.opened_at <= call.started_at
        ]
        if not call.is_probe:
            tested = [hold for hold in tested if hold.opened_at < call.started_at]
        if OUTCOMES[outcome.kind].breaker == "served":
            self._record_service(call, outcome, facts, tested)
        else:
            self._record_failure(call, outcome, tested if call.is_probe else [])

    def note_windows(self, call: Call, windows: Mapping[str, Sequence[float]]) -> None:
        if windows:
            self.state["windows"] = self._part("windows", dict) | {
                name: {"utilization": used, "resets_at": resets_at, "seen_at": int(self.now)}
                for name, (used, resets_at) in windows.items()
                if not self._knows_better(call, name, used, resets_at)
            }

    def stop_paying(self, call: Call, facts: RunFacts) -> None:
        """Hold what a call has shown to be paid from credits: its own model, or every model."""
        # Only a reset during the call shows that the paying is over.
        if call.started_at < (facts.overage_ends_at or 0) <= self.now:
            return
        scope = facts.model_on_credits or "all"
        scope = _scope_of(call) if scope == UNNAMED_MODEL else scope
        self.hold_for_overage(facts.overage_ends_at, scope, call.model)

    def hold_for_overage(self, ends_at: float | None, scope: str = "all", model: str = "") -> None:
        stated = bool(ends_at and ends_at > self.now)
        # Overage just after its reset means that this machine's clock is a little fast.
        just_passed = self.now - (ends_at or 0) < JUST_PASSED_SECONDS
        wait = JUST_PASSED_SECONDS if just_passed else self.settings.cooldown_seconds
        until = ends_at if ends_at and stated else self.now + wait
        detail = "the plan's quota is spent or nearly so, and further use would be billed"
        hold = Hold("overage", scope, "paid-overage", detail, self.now, until, stated)
        if scope != "all":
            detail = "this model is paid from usage credits, and the plan still covers the others"
            hold = hold._replace(detail=detail, met_by=(model,))
        self._open(hold)

    def open_by_hand(self, seconds: float, reason: str) -> None:
        until = int(self.now) + seconds  # `open_until` rounds up, so a fraction would add a second.
        self._open(Hold("manual", "all", reason, reason, self.now, until, True))

    def reset(self) -> None:
        self.state["consecutive_failures"] = []
        self._close(list(self.holds))

    def note_skip(self, label: str) -> None:
        skipped = self._part("skipped", dict)
        if label in skipped or len(skipped) < MAX_SKIPPED_LABELS:
            self.state["skipped"] = skipped | {label: int(stored_time(skipped.get(label))) + 1}

    def check_silence(self) -> None:
        """Set `silent_since`, once, when a day has passed since the last success or first call."""
        if not self.succeeded_or_began_at():
            self.state["first_call"] = int(self.now)
        since = self.succeeded_or_began_at()
        if self.now - since > SILENCE_SECONDS and self.is_news("silence", str(since)):
            self.silent_since = since

    def succeeded_or_began_at(self) -> float:
        return stored_time(self.state.get("last_success")) or stored_time(
            self.state.get("first_call")
        )

    def is_news(self, topic: str, news: str) -> bool:
        """Return True to the first caller with this news, who then tells the operator."""
        told = self._part("told", dict)
        self.state["told"] = told | {topic: news}
        return bool(told.get(topic) != news)

    def window(self, name: str) -> tuple[float, float] | None:
        """Return a quota window's utilization and reset, or None unless it is running."""
        if self.last_reset(name) <= self.now:
            return None
        window = self.state["windows"][name]
        return stored_time(window.get("utilization")), window["resets_at"]

    def last_reset(self, name: str) -> float:
        """Return the reset of the latest window that is known, even if that is over, or else 0."""
        window = self._part("windows", dict).get(name)
        return stored_time(window.get("resets_at")) if isinstance(window, dict) else 0

    def running_windows(self) -> dict[str, tuple[float, float]]:
        names = self._part("windows", dict)
        return {name: window for name in names if (window := self.window(name))}

    def _knows_better(self, call: Call, name: str, used: float, resets_at: float) -> bool:
        """Return whether the stored figures are newer than those of this call, which ran long."""
        known = self.window(name)
        if not known or stored_time(self.state["windows"][name].get("seen_at")) < int(
            call.started_at
        ):
            return False
        return resets_at <= self.now or (resets_at == known[1] and used < known[0])

    def _record_service(
        self, call: Call, outcome: Outcome, facts: RunFacts, tested: list[Hold]
    ) -> None:
        self.state["consecutive_failures"] = []
        if outcome.kind == "ok" and not call.is_probe:
            self.state["last_success"] = int(self.now)
        if facts.using_overage and any(hold.kind == "limit" for hold in tested):
            self.stop_paying(call, facts)
        if not facts.using_overage:
            self.state["last_served_start"] = call.started_at
        self._close(tested)

    def _record_failure(self, call: Call, outcome: Outcome, probed: list[Hold]) -> None:
        effect = OUTCOMES[outcome.kind].breaker
        kind = None if effect == "served" else effect or None
        for hold in probed:
            if kind == "limit" and hold.scope == "all" != (outcome.scope or "all"):
                # One model's limit leaves this hold untested, so another model may probe it.
                self._put(hold._replace(probe_at=self.now))
            elif hold.kind != kind or hold.scope != (outcome.scope or "all"):
                self._put(hold.with_next_probe(call.started_at))
        if kind is None or (kind == "outage" and not self._trips(outcome, probed)):
            return
        lasting = outcome.resets_at is not None and outcome.resets_at > self.now
        overtaken = call.started_at < stored_time(self.state.get("last_served_start"))
        if kind == "limit" and outcome.resets_at and not lasting and overtaken:
            return
        self._open(self._hold_after(kind, call, outcome), replace=call.is_probe)
        if kind in ("limit", "billing"):
            # Only a service that is up, and that knows the login, gives such an answer.
            self._close([hold for hold in probed if hold.kind in ("outage", "auth")])

    def _trips(self, outcome: Outcome, probed: list[Hold]) -> bool:
        if probed:
            return any(hold.key[:2] == ("outage", outcome.scope or "all") for hold in probed)
        earliest = self.now - self.settings.failure_window_seconds
        failures = [
            at for at in self._part("consecutive_failures", list) if stored_time(at) >= earliest
        ]
        self.state["consecutive_failures"] = [*failures, int(self.now)]
        return len(failures) + 1 >= self.settings.failure_threshold

    def _hold_after(self, kind: HoldKind, call: Call, outcome: Outcome) -> Hold:
        reset = outcome.resets_at or 0
        stated = reset > self.now
        just_passed = not stated and self.now - reset < JUST_PASSED_SECONDS
        hold = Hold(
            kind,
            outcome.scope or "all",
            REASONS[kind],
            outcome.reason,
            opened_at=self.now,
            until=reset if stated else self.now + self.settings.cooldown_seconds,
            stated=stated,
            met_by=(call.model,),
            caller=call.caller if kind == "auth" else "",
            announced=not just_passed and not self._has_told_of_login(kind, outcome),
        )
        known = self._find(hold)
        if known and call.is_probe:
            hold = hold._replace(probes=known.probes)
            if not stated and not known.stated:
                hold = hold._replace(until=known.until)
        return hold.with_next_probe(call.started_at if call.is_probe else self.now, just_passed)

    def _has_told_of_login(self, kind: HoldKind, outcome: Outcome) -> bool:
        """Return whether this login failure was already announced for another caller."""
        told = (hold.detail for hold in self.holds if hold.kind == "auth" and hold.announced)
        return kind == "auth" and without_ids(outcome.reason) in map(without_ids, told)

    def _open(self, hold: Hold, replace: bool = False) -> None:
        """Add or update a hold. Only a probe may shorten one, as other results may be stale."""
        known = self._find(hold)
        if hold.announced and not (known and known.announced):
            self.transitions.append(Transition(True, hold, {}))
        if known:
            newer = replace or (hold.stated and (hold.until > known.until or not known.stated))
            hold = (hold if newer else known)._replace(
                opened_at=known.opened_at,
                met_by=tuple(dict.fromkeys(known.met_by + hold.met_by)),
                announced=known.announced or hold.announced,
            )
        self.state["consecutive_failures"] = []
        self._put(hold)

    def _close(self, holds: list[Hold]) -> None:
        if not holds:
            return
        keys = {hold.key for hold in holds}
        self.holds = [hold for hold in self.holds if hold.key not in keys]
        self._store()
        for hold in holds:
            if hold.announced:
                skipped = {} if self._open_until() else self._part("skipped", dict)
                self.transitions.append(Transition(False, hold, skipped))
                if skipped:
                    self.state["skipped"] = {}

    def _follow_outside_edit(self) -> None:
        """Make the holds agree with `open_until`, the documented key, after someone edited it."""
        until, reason = (
            stored_time(self.state.get("open_until")),
            str(self.state.get("reason") or ""),
        )
        self.holds = [hold for hold in self.holds if not hold.blocks("", "")]
        if until > self.now:
            kind = KIND_OF_REASON.get(reason, "manual")
            opened_at = stored_time(self.state.get("opened_at")) or self.now
            hold = Hold(kind, "all", reason, reason, opened_at, until, stated=kind == "manual")
            self.holds.append(hold if hold.stated else hold.with_next_probe(self.now))
        self._store()

    def _put(self, hold: Hold) -> None:
        self.holds = [*(other for other in self.holds if other.key != hold.key), hold]
        self._store()

    def _store(self) -> None:
        last = max(self._blocking("", ""), key=lambda hold: hold.until, default=None)
        self.state.update(
            version=STATE_VERSION,
            holds=[hold._asdict() for hold in self.holds],
            open_until=self._open_until(),
            opened_at=int(last.opened_at) if last else None,
            reason=last.reason if last else None,
        )

    def _open_until(self) -> int:
        return ceil(max((hold.until for hold in self._blocking("", "")), default=0))

    def _blocking(self, model: str, caller: str) -> list[Hold]:
        return [hold for hold in self.holds if hold.blocks(model, caller)]

    def _find(self, like: Hold) -> Hold | None:
        return next((hold for hold in self.holds if hold.key == like.key), None)

    def _part(self, key: str, shape: type) -> Any:
        part = self.state.get(key)
        return part if isinstance(part, shape) else shape()


def _scope_of(call: Call) -> str:
    return call.model.lower() or DEFAULT_MODEL


def without_ids(detail: str) -> str:
    return re.sub(r"\breq_\w+", "", str(detail))


def describe(hold: Hold) -> str:
    if hold.kind == "limit":
        return "usage limit" if hold.scope == "all" else f"{hold.scope} limit"
    if hold.kind == "auth":
        return f"login failure ({hold.caller})"
    name = HOLD_NAMES.get(hold.kind, "manual hold")
    return f"{name} for the {hold.scope} model" if _is_one_models_bill(hold) else name


def _is_one_models_bill(hold: Hold) -> bool:
    return hold.kind in ("billing", "overage") and hold.scope != "all"


def _sender(account: str) -> str:
    return f"awayrun's {account}" if account else "claude-quota-guard"


def corruption_notice(kept_as: str, account: str = "") -> tuple[str, str]:
    return (
        f"{_sender(account)}: the breaker's state was unreadable",
        f"It starts afresh, closed. The old file is kept as {kept_as}",
    )


def silence_notice(since: float, now: float, zone: tzinfo) -> tuple[str, str]:
    when = datetime.fromtimestamp(since, zone).strftime(TIME_FORMAT)
    return (
        f"⚠️ claude-quota-guard: no success for {(now - since) / 3600:.0f} h",
        f"No guarded call of claude has succeeded since {when}.\nTo see why: away health",
    )


def notice(transition: Transition, zone: tzinfo, account: str = "") -> tuple[str, str]:
    """Return the title and body that announce an opening or a closing."""
    hold = transition.hold
    if not transition.opened:
        counts = ", ".join(f"{job} ×{count}" for job, count in sorted(transition.skipped.items()))
        skipped = f"Skipped: {counts}." if counts else "No job was skipped."
        title = f"✅ {_sender(account)} circuit CLOSED (reason={hold.reason})"
        return title, f"Cleared: {describe(hold)}." + ("" if account else f" {skipped}")
    hours = (hold.until - hold.opened_at) / 3600
    return (
        f"🚨 {_sender(account)} circuit OPEN (reason={hold.reason})",
        f"Paused by {describe(hold)}: {hold.detail}\n"
        f"Resumes {resumption(hold, zone)} ({hours:.1f} h).\n{advice(hold, account)}",
    )


def resumption(hold: Hold, zone: tzinfo) -> str:
    until = datetime.fromtimestamp(hold.until, zone).strftime(TIME_FORMAT)
    return f"at {until}" if hold.stated else f"when a probe passes, at the latest {until}"


def advice(hold: Hold, account: str = "") -> str:
    if account:
        return OTHERS_ADVICE.get(hold.kind, f"To try now: {RECOVER}").format(account)
    if _is_one_models_bill(hold):
        paying = (
            ADVICE["overage"] if hold.kind == "overage" else f"Or add credits and run: {RECOVER}"
        )
        return f"Choose another model. {paying}"
    for words, remedy in AUTH_REMEDIES.items():
        if hold.kind == "auth" and re.search(words, str(hold.detail), re.IGNORECASE):
            return f"{remedy}, then run: {RECOVER}"
    return ADVICE.get(hold.kind, f"To try now: {RECOVER} (or claude-quota-guard --reset)")
