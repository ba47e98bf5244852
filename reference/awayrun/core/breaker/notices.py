"""What the operator is told when the breaker opens or closes."""

from datetime import datetime, tzinfo

from awayrun.core.breaker.holds import Hold
from awayrun.core.breaker.state import Transition

RECOVER = "away health --recover"
ADVICE = {
    "auth": f"Log in again with `claude auth login`, then run: {RECOVER}",
    "billing": f"Mend the billing, then run: {RECOVER}",
    "manual": "To end it now: claude-quota-guard --reset",
    "overage": "To spend anyway: claude-quota-guard --reset",
}


def describe(hold: Hold) -> str:
    if hold.kind == "limit":
        return "usage limit" if hold.scope == "all" else f"{hold.scope} limit"
    return {
        "outage": "repeated failures",
        "auth": f"login failure ({hold.caller})",
        "billing": "billing stop",
        "overage": "paid overage",
    }.get(hold.kind, "manual hold")


def corruption_notice(kept_as: str) -> tuple[str, str]:
    return (
        "claude-quota-guard: the breaker's state was unreadable",
        f"It starts afresh, closed. The old file is kept as {kept_as}",
    )


def silence_notice(since: float, now: float, zone: tzinfo) -> tuple[str, str]:
    return (
        f"⚠️ claude-quota-guard: no success for {(now - since) / 3600:.0f} h",
        f"No guarded call of claude has succeeded since {_local(since, zone)}.\n"
        "To see why: away health",
    )


def notice(transition: Transition, zone: tzinfo) -> tuple[str, str]:
    """Title and body."""
    hold = transition.hold
    if not transition.opened:
        counts = ", ".join(f"{job} ×{count}" for job, count in sorted(transition.skipped.items()))
        skipped = f"Skipped: {counts}." if counts else "No job was skipped."
        title = f"✅ claude-quota-guard circuit CLOSED (reason={hold.reason})"
        return title, f"Cleared: {describe(hold)}. {skipped}"
    hours = (hold.until - hold.opened_at) / 3600
    return (
        f"🚨 claude-quota-guard circuit OPEN (reason={hold.reason})",
        f"Paused by {describe(hold)}: {hold.detail}\n"
        f"Resumes {resumption(hold, zone)} ({hours:.1f} h).\n{advice(hold)}",
    )


def resumption(hold: Hold, zone: tzinfo) -> str:
    until = _local(hold.until, zone)
    return f"at {until}" if hold.stated else f"when a probe passes, at the latest {until}"


def advice(hold: Hold) -> str:
    return ADVICE.get(hold.kind, f"To try now: {RECOVER} (or claude-quota-guard --reset)")


def _local(epoch: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(epoch, zone):%a %Y-%m-%d %H:%M %Z}"
