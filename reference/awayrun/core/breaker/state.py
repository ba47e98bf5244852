"""The account's circuit breaker: a function of its stored state and the time."""

from math import ceil
from typing import Any, NamedTuple

from awayrun.core.breaker.holds import JUST_PASSED_SECONDS, Hold, HoldKind, moment, read_hold
from awayrun.core.claude.outcome import Kind, Outcome, RunFacts

STATE_VERSION = 1
PROBE_TIMEOUT_SECONDS = 90
# How long other callers leave a probe to the one that took it.
PROBE_LEASE_SECONDS = PROBE_TIMEOUT_SECONDS + 15
MAX_SKIPPED_LABELS = 100
SILENCE_SECONDS = 86_400

# The service did the work, whatever became of the run.
SERVED: tuple[Kind, ...] = ("ok", "budget", "max_turns")
HOLD_FOR: dict[Kind, tuple[HoldKind, str]] = {
    "limit": ("limit", "quota-message"),
    "billing": ("billing", "billing"),
    "auth": ("auth", "auth"),
    "transient": ("outage", "repeated-exit-1"),
    "error": ("outage", "repeated-exit-1"),
}
KIND_OF_REASON: dict[str, HoldKind] = {reason: kind for kind, reason in HOLD_FOR.values()}


class Patience(NamedTuple):
    cooldown_seconds: int = 21600
    failure_window_seconds: int = 600
    failure_threshold: int = 3


class Call(NamedTuple):
    model: str  # As asked for; empty for the default.
    caller: str  # Whose login it used.
    started_at: float
    is_probe: bool = False


class Gate(NamedTuple):
    """Why a call may not go ahead."""

    hold: Hold  # The one that ends last.
    probe_at: float | None  # None while anything blocks that is never probed.
    changes_at: float  # When the first of the holds ends.


class Transition(NamedTuple):
    opened: bool
    hold: Hold
    skipped: dict[str, int]  # On closing: how often each job was skipped.


class Breaker:
    """A view at one instant. It changes `state` in place and lists its `transitions`."""

    def __init__(self, state: dict[str, Any], now: float, patience: Patience | None = None) -> None:
        self.state = state
        self.now = now
        self.patience = patience or Patience()
        self.transitions: list[Transition] = []
        self.silent_since: float | None = None  # Set when `check_silence` has news.
        self.holds = [hold for hold in map(read_hold, self._part("holds", list)) if hold]
        if not (self.holds or state.get("open_until")):
            return
        if moment(state.get("open_until")) != self._open_until():
            self._follow_outside_edit()
        self._close([hold for hold in self.holds if hold.until <= now])

    def gate(self, model: str, caller: str, ignore: HoldKind | None = None) -> Gate | None:
        holds = self.holds and [
            each for each in self._blocking(model, caller) if each.kind != ignore
        ]
        if not holds:
            return None
        probes = [hold.probe_at for hold in holds if hold.probe_at is not None]
        return Gate(
            max(holds, key=lambda hold: (hold.stated, hold.until)),
            max(probes) if len(probes) == len(holds) else None,
            min(hold.until for hold in holds),
        )

    def take_probe(self, model: str, caller: str, ignore: HoldKind | None = None) -> bool:
        """True for the one caller who must now probe, and `record` the result."""
        gate = self.gate(model, caller, ignore)
        if not gate or gate.probe_at is None or gate.probe_at > self.now:
            return False
        for hold in self._blocking(model, caller):
            if hold.probe_at is not None:
                self._put(hold._replace(probe_at=self.now + PROBE_LEASE_SECONDS))
        return True

    def record(self, call: Call, outcome: Outcome, facts: RunFacts) -> None:
        if facts.windows:
            self.state["windows"] = self._part("windows", dict) | {
                name: {"utilization": used, "resets_at": resets_at, "seen_at": int(self.now)}
                for name, (used, resets_at) in facts.windows.items()
                if not self._knows_better(call, name, used, resets_at)
            }
        tested = [
            hold
            for hold in self._blocking(call.model, call.caller)
            if hold.probe_at is not None and hold.opened_at <= call.started_at
        ]
        if not call.is_probe:
            tested = [hold for hold in tested if hold.opened_at < call.started_at]
        if outcome.kind in SERVED:
            self._record_service(call, outcome, facts, tested)
        else:
            self._record_failure(call, outcome, tested if call.is_probe else [])

    def hold_for_overage(self, ends_at: float | None) -> None:
        stated = bool(ends_at and ends_at > self.now)
        # Overage just after its reset means that this machine's clock is a little fast.
        just_passed = self.now - (ends_at or 0) < JUST_PASSED_SECONDS
        wait = JUST_PASSED_SECONDS if just_passed else self.patience.cooldown_seconds
        until = ends_at if ends_at and stated else self.now + wait
        detail = "the plan's quota is spent, and further use would be billed"
        self._open(Hold("overage", "all", "paid-overage", detail, self.now, until, stated))

    def open_by_hand(self, seconds: float, reason: str) -> None:
        until = int(self.now) + seconds  # Or `open_until`, being rounded up, would add a second.
        self._open(Hold("manual", "all", reason, reason, self.now, until, True))

    def reset(self) -> None:
        self.state["consecutive_failures"] = []
        self._close(list(self.holds))

    def note_skip(self, label: str) -> None:
        skipped = self._part("skipped", dict)
        if label in skipped or len(skipped) < MAX_SKIPPED_LABELS:
            self.state["skipped"] = skipped | {label: int(moment(skipped.get(label))) + 1}

    def check_silence(self) -> None:
        """Notice, once, that a day has gone by since the last success or the first call."""
        if not self.succeeded_or_began_at():
            self.state["first_call"] = int(self.now)
        since = self.succeeded_or_began_at()
        if self.now - since > SILENCE_SECONDS and self.is_news("silence", str(since)):
            self.silent_since = since

    def succeeded_or_began_at(self) -> float:
        return moment(self.state.get("last_success")) or moment(self.state.get("first_call"))

    def is_news(self, topic: str, news: str) -> bool:
        """True for the first caller with this news on the topic, who then tells the operator."""
        told = self._part("told", dict)
        self.state["told"] = told | {topic: news}
        return bool(told.get(topic) != news)

    def window(self, name: str) -> tuple[float, float] | None:
        """Utilization and reset of a quota window that is known to be running."""
        window = self._part("windows", dict).get(name)
        if not isinstance(window, dict) or moment(window.get("resets_at")) <= self.now:
            return None
        return moment(window.get("utilization")), window["resets_at"]

    def running_windows(self) -> dict[str, tuple[float, float]]:
        names = self._part("windows", dict)
        return {name: window for name in names if (window := self.window(name))}

    def _knows_better(self, call: Call, name: str, used: float, resets_at: float) -> bool:
        """A run that ends late may bring older figures than one that ended while it ran."""
        known = self.window(name)
        if not known or moment(self.state["windows"][name].get("seen_at")) < int(call.started_at):
            return False
        return resets_at <= self.now or (resets_at == known[1] and used < known[0])

    def _record_service(
        self, call: Call, outcome: Outcome, facts: RunFacts, tested: list[Hold]
    ) -> None:
        self.state["consecutive_failures"] = []
        if outcome.kind == "ok" and not call.is_probe:
            self.state["last_success"] = int(self.now)
        if facts.using_overage and any(hold.kind == "limit" for hold in tested):
            self.hold_for_overage(facts.overage_ends_at)
        if not facts.using_overage:
            self.state["last_served_start"] = call.started_at
        self._close(tested)

    def _record_failure(self, call: Call, outcome: Outcome, probed: list[Hold]) -> None:
        kind = HOLD_FOR[outcome.kind][0] if outcome.kind in HOLD_FOR else None
        for hold in probed:
            if hold.kind != kind or hold.scope != (outcome.scope or "all"):
                self._put(hold.with_next_probe(call.started_at))
        if kind is None or (kind == "outage" and not self._trips(outcome, probed)):
            return
        lasting = outcome.resets_at is not None and outcome.resets_at > self.now
        overtaken = call.started_at < moment(self.state.get("last_served_start"))
        if kind == "limit" and outcome.resets_at and not lasting and overtaken:
            return
        self._open(self._hold_after(call, outcome), replace=call.is_probe)
        if kind in ("limit", "billing"):
            # Only a service that is up, and that knows the login, gives such an answer.
            self._close([hold for hold in probed if hold.kind in ("outage", "auth")])

    def _trips(self, outcome: Outcome, probed: list[Hold]) -> bool:
        if probed:
            return any(hold.key[:2] == ("outage", outcome.scope or "all") for hold in probed)
        earliest = self.now - self.patience.failure_window_seconds
        failures = [at for at in self._part("consecutive_failures", list) if moment(at) >= earliest]
        self.state["consecutive_failures"] = [*failures, int(self.now)]
        return len(failures) + 1 >= self.patience.failure_threshold

    def _hold_after(self, call: Call, outcome: Outcome) -> Hold:
        kind, reason = HOLD_FOR[outcome.kind]
        reset = outcome.resets_at or 0
        stated = reset > self.now
        just_passed = not stated and self.now - reset < JUST_PASSED_SECONDS
        hold = Hold(
            kind,
            outcome.scope or "all",
            reason,
            outcome.reason,
            opened_at=self.now,
            until=reset if stated else self.now + self.patience.cooldown_seconds,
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
        """One expired login fails each job in turn, and is one piece of news."""
        same = ("auth", outcome.reason, True)
        return kind == "auth" and any((h.kind, h.detail, h.announced) == same for h in self.holds)

    def _open(self, hold: Hold, replace: bool = False) -> None:
        """Only a probe may bring the end of a hold forward: other news may be stale."""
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
        """`open_until` is the documented key, so whoever changed it has the last word."""
        until, reason = moment(self.state.get("open_until")), str(self.state.get("reason") or "")
        self.holds = [hold for hold in self.holds if not hold.blocks("", "")]
        if until > self.now:
            kind = KIND_OF_REASON.get(reason, "manual")
            opened_at = moment(self.state.get("opened_at")) or self.now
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
