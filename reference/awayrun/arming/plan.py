"""What the operator is shown before a night is armed."""

from collections.abc import Iterator
from typing import NamedTuple

from awayrun.arming.blueprint import Blueprint
from awayrun.config.settings import Permissions, Settings
from awayrun.layout import NOTIFY_URLS_FILE
from awayrun.project.plan import SetupPlan
from awayrun.queue.row import goal_of, is_dropped, is_open
from awayrun.system.clock import SystemClock
from awayrun.system.notify.notifier import describe_channels
from awayrun.system.wake_lock import try_wake_lock
from awayrun.text.characters import one_line, some_of
from awayrun.text.times import format_moment

MAX_ITEM_CHARS = 68
MAX_LINE_CHARS = 2000


class Findings(NamedTuple):
    permissions: Permissions
    sandbox_problem: str | None
    login: str
    schedule: str
    warnings: list[str]
    project: dict[str, str]  # See `project_facts`.


def plan_lines(blueprint: Blueprint, findings: Findings) -> Iterator[str]:
    settings, clock = blueprint.settings, SystemClock()
    hours = (settings.stop_at - clock.now()) / 3600
    stop = format_moment(settings.stop_at, clock.zone)[:16]
    yield f"{blueprint.branch}, from {blueprint.start}, until {stop} ({hours:.1f} h)"
    yield ""
    yield from _row_lines(blueprint)
    yield ""
    facts = {
        "Gates": _gates(blueprint),
        **findings.project,
        "Permissions": posture(findings.permissions, findings.sandbox_problem),
        "Billed to": _billing(settings, findings.login),
        "Caps": _caps(settings),
        "Lanes": str(settings.lanes) if settings.lanes > 1 else "",
        "Scheduler": findings.schedule,
        "Wake lock": str(try_wake_lock()),
        "Notifier": ", ".join(describe_channels()) or f"none; put a URL in ~/{NOTIFY_URLS_FILE}",
    }
    yield from fact_lines(facts, findings.warnings)


def fact_lines(facts: dict[str, str], warnings: list[str]) -> Iterator[str]:
    for label, text in (*facts.items(), *(("Note", warning) for warning in warnings)):
        if text:
            yield f"{label:12} {one_line(text, MAX_LINE_CHARS)}"


def project_facts(plan: SetupPlan, copied: list[str], suite_verdict: str) -> dict[str, str]:
    """Return the plan's lines about the project, by their labels."""
    _, ports, hosts = plan.confinement("")
    reach = [*(f"localhost:{port}" for port in ports), *(hosts or plan.settings.allow_host)]
    why = "it is turned off" if plan.settings.suite == "" else "none was found (--suite names one)"
    no_suite = f"none: {why}, so only its own check judges a row"
    return {
        "Project": ", ".join(map(str, plan.detected.parts)),
        "Set-up": plan.describe() or "none: a lane has only what is committed",
        "Copied": some_of(copied),
        "Suite": f"{plan.suite} ({suite_verdict or 'must stay green'})" if plan.suite else no_suite,
        "May reach": ", ".join(reach),
    }


def _row_lines(blueprint: Blueprint) -> Iterator[str]:
    seed = blueprint.seed
    rows = [row for row in seed.queue.rows if row.status != "done" and not is_dropped(row)]
    width = max((len(row.id) for row in rows), default=0)
    for row in rows:
        old_id = seed.old_ids.get(row.id, row.id)
        was = "" if old_id == row.id else f"(was {old_id}) "
        yield f"  {row.id:{width}}  {was}{one_line(goal_of(row.item), MAX_ITEM_CHARS)}"
        detail = f"check: {row.check}" if row.check else "no check: it will count as unverified"
        detail += f"  (must print: {row.expect})" if row.expect else ""
        if not is_open(row, blueprint.settings.max_attempts):
            detail = f"still parked, until you run: away answer {row.id} ANSWER"
        yield f"  {'':{width}}    {one_line(detail, MAX_LINE_CHARS)}"


def _gates(blueprint: Blueprint) -> str:
    if blueprint.seed.queue.gates_none:
        return "none: failed checks are retried, and questions take their defaults"
    return "on: a failed check or a question parks its row (--no-gates retries)"


def posture(permissions: Permissions, sandbox_problem: str | None) -> str:
    if permissions == "bypass":
        return "bypass: the agent may run ANY command as you, anywhere, with your credentials"
    if permissions == "sandbox":
        return "sandbox: the agent and the checks write only in their lane"
    how = sandbox_problem or "leave PERMISSIONS unset"
    return (
        "allowlist: the agent may edit, and run its check. Checks run what it wrote UNCONFINED."
        f" For the sandbox: {how}"
    )


def _billing(settings: Settings, login: str) -> str:
    if settings.billing == "api":
        return f"your API account, in real money ({login})"
    overage = "paid overage ALLOWED" if settings.allow_overage else "no paid overage"
    return f"your subscription ({login}); {overage}"


def _caps(settings: Settings) -> str:
    caps = [f"${settings.budget_usd:g} an attempt"]
    if settings.window_cap_usd > 0:
        caps.append(f"${settings.window_cap_usd:g} in 5 h")
    if settings.night_cap_usd:
        caps.append(f"${settings.night_cap_usd:g} in all")
    if settings.billing == "subscription" and settings.weekly_reserve_pct:
        caps.append(f"{settings.weekly_reserve_pct:g}% of the week kept")
    if settings.fresh_at:
        caps.append(f"a fresh window at {settings.fresh_at}")
    return ", ".join(caps)
