"""Words the plan's lines on who works the rows, who pays, and how much the night may use."""

from collections.abc import Mapping

from awayrun.arming.arm_plan import ArmPlan
from awayrun.config.env_file import PORT_DEFAULT, Given
from awayrun.config.settings import DEFAULT_WINDOW_CAP_USD, Permissions, Settings
from awayrun.engines.protocol import Login
from awayrun.engines.registry import BY_NAME, has_prices, owner_of


def spending_facts(
    plan: ArmPlan, logins: Mapping[str, Login], permissions: Permissions, self_claiming: bool
) -> dict[str, str]:
    """Return the lines by their labels. `logins` are by the engine's name."""
    settings = plan.settings
    return {
        "Engines": _engines(settings),
        "Model": _models(settings),
        "Billed to": _billing(settings, logins),
        "Caps": _caps(settings),
        "Quota": _quota(settings),
        "Lanes": _lanes(plan, permissions, self_claiming),
    }


def _engines(settings: Settings) -> str:
    first, *others = settings.engines
    if not others:
        return "" if first == "claude" else first
    return f"{first}, and {', '.join(others)} while that is held; the other reviews, if it is free"


def _models(settings: Settings) -> str:
    named = settings.models or [settings.model] * bool(settings.model)
    parts = [", then ".join(named) + " for a row that fails" * (len(named) > 1)] if named else []
    covered = {owner_of(model) or settings.engines[0] for model in named}
    for name in (name for name in settings.engines if name not in covered):
        cheap = BY_NAME[name].cheap_model
        parts.append(f"{name}'s default" + f" ({cheap} for mechanical rows)" * bool(cheap))
    subagents = "subagents allowed" if settings.subagents else "no subagents"
    return f"{', '.join(parts)}; {settings.effort or 'default'} effort; {subagents}"


def _billing(settings: Settings, logins: Mapping[str, Login]) -> str:
    payers, overage = [], "paid overage ALLOWED" if settings.allow_overage else "no paid overage"
    for name, login in logins.items():
        doubt = ": ".join(filter(None, ("login not confirmed", login.trouble)))
        how = " ".join(filter(None, (login.method, login.plan))) or doubt
        payer = "API account, in real money" if _is_metered(settings, name) else "subscription"
        payers.append(f"your {payer} ({how})" + f" for {name}" * (len(logins) > 1))
    return ", and ".join(payers) + f"; {overage}" * _has_subscription(settings)


def _is_metered(settings: Settings, engine: str) -> bool:
    return settings.billing == "api" and has_prices(engine)


def _has_subscription(settings: Settings) -> bool:
    return not all(_is_metered(settings, name) for name in settings.engines)


def _caps(settings: Settings) -> str:
    dollars = [f"${settings.budget_usd:g} an attempt"]
    if settings.night_cap_usd:
        dollars.append(f"${settings.night_cap_usd:g} in all")
    cap = DEFAULT_WINDOW_CAP_USD if settings.window_cap_usd is None else settings.window_cap_usd
    if settings.window_cap_usd is None and settings.billing != "api" and not settings.allow_overage:
        dollars.append(
            f"${cap:g} in the 5-hour window that you wake up to (in any 5 h while claude reports"
            " no windows), with your other nights"
        )
    elif cap > 0:
        dollars.append(f"${cap:g} in any 5 h, with your other nights")
    turns = f"{settings.max_turns} turns an attempt, and no cap in dollars"
    caps = {name: "; ".join(dollars) if has_prices(name) else turns for name in settings.engines}
    return ". ".join(f"{name}: " * (len(caps) > 1) + text for name, text in caps.items())


def _quota(settings: Settings) -> str:
    parts = []
    if _has_subscription(settings):
        share, reserve = settings.night_share_pct, settings.weekly_reserve_pct
        parts.append(f"at most {share:g}% of the week" if share else "any share of the week")
        parts += [f"its last {reserve:g}% kept for you"] * bool(reserve)
    parts += [f"a fresh window at {settings.fresh_at}"] * bool(settings.fresh_at)
    return ", ".join(parts) + ", on each account" * (len(settings.engines) > 1)


def _lanes(plan: ArmPlan, permissions: Permissions, self_claiming: bool) -> str:
    settings = plan.settings
    if self_claiming:
        return "1, since the agent claims its own rows"
    if settings.lanes and plan.given.get("LANES", Given("")).source != PORT_DEFAULT:
        return str(settings.lanes)
    if settings.allow_port:
        return "1, since lanes would share the service on ALLOW_PORT; --lanes gives more"
    if permissions != "sandbox":
        return "1, since lanes would share ports without the sandbox; --lanes gives more"
    return f"auto: 1, and up to {settings.most_lanes} if rows would be left while quota expires"
