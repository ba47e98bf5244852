"""The breaker, the quota windows and the last success."""

from datetime import tzinfo

from awayrun.core.breaker.holds import Hold, moment
from awayrun.core.breaker.notices import advice, describe, resumption
from awayrun.core.breaker.state import SILENCE_SECONDS, Breaker
from awayrun.core.text.times import duration, format_moment
from awayrun.health.findings import Finding, Level
from awayrun.stores.circuit import Circuit

LAST_SUCCESS = "last success"
NEARLY_SPENT = 0.9


def check_breaker(circuit: Circuit, zone: tzinfo) -> list[Finding]:
    if circuit.is_corrupt():
        summary = f"{circuit.path} is corrupt, so the breaker counts as closed"
        return [Finding("breaker", "warning", summary, "claude-quota-guard --reset")]
    holds = circuit.peek().holds
    return [_open(hold, zone) for hold in holds] or [Finding("breaker", "fine", "closed")]


def _open(hold: Hold, zone: tzinfo) -> Finding:
    level: Level = "broken" if hold.kind in ("auth", "billing") else "warning"
    summary = f"open, {describe(hold)}: {hold.detail}. Resumes {resumption(hold, zone)}"
    return Finding("breaker", level, summary, advice(hold))


def check_windows(breaker: Breaker, zone: tzinfo) -> list[Finding]:
    findings = []
    for name, (used, resets_at) in breaker.running_windows().items():
        summary = f"{used:.0%} used, resets {format_moment(resets_at, zone)}"
        finding = Finding(f"quota {name}", "fine", summary)
        if used >= NEARLY_SPENT:
            finding = finding._replace(level="warning", fix="Run fewer jobs until the reset.")
        findings.append(finding)
    return findings or [Finding("quota", "fine", "unknown: only stream-json runs report it")]


def check_success(breaker: Breaker, zone: tzinfo) -> list[Finding]:
    since = breaker.succeeded_or_began_at()
    if not since:
        return [Finding(LAST_SUCCESS, "fine", "none yet")]
    age = breaker.now - since
    summary = f"{duration(age)} ago, {format_moment(since, zone)}"
    if not moment(breaker.state.get("last_success")):
        summary = f"none since the first call, {summary}"
    if age <= SILENCE_SECONDS:
        return [Finding(LAST_SUCCESS, "fine", summary)]
    fix = "Test claude with `away health --recover`, and the schedule with `away job list`."
    return [Finding(LAST_SUCCESS, "warning", summary, fix)]
