"""Says which engines and models may work a row, in order of preference."""

from typing import NamedTuple

from awayrun.config.settings import Settings
from awayrun.engines.registry import BY_NAME, owner_of
from awayrun.queue.row import Row


class Choice(NamedTuple):
    account: str
    model: str  # It is empty for the engine's default.


def choices_for(settings: Settings, row: Row, attempt: int) -> list[Choice]:
    """Return the choices for one attempt. There are none if the row's engine is not in ENGINES."""
    engines = [name for name in settings.engines if row.engine in ("", name)]
    if not engines:
        return []
    if row.model:
        owner = owner_of(row.model)
        return [Choice(BY_NAME[owner if owner in engines else engines[0]].account, row.model)]
    named = [(owner_of(model) or settings.engines[0], model) for model in _night_models(settings)]
    named = [(name, model) for name, model in named if name in engines]
    left = [Choice(BY_NAME[name].account, model) for name, model in named]
    left = left[min(attempt, len(left)) - 1 :]
    others = [
        Choice(BY_NAME[name].account, BY_NAME[name].cheap_model * row.kind.is_mechanical)
        for name in engines
        if name not in dict(named)
    ]
    return left + others if engines[0] in dict(named) else others + left


def reviewers_for(settings: Settings, row: Row, worked_by: str) -> list[Choice]:
    """Return the choices for a review: another engine first, and the strongest model first."""
    choices = choices_for(settings, row, 1)
    strongest = {choice.account: choice for choice in choices}.values()
    weaker = [choice for choice in reversed(choices) if choice not in strongest]
    return [*sorted(strongest, key=lambda choice: choice.account == worked_by), *weaker]


def orchestrators_for(settings: Settings, is_mechanical: bool) -> list[Choice]:
    """An orchestrator that gets the cheap model works only the mechanical rows."""
    engine, model = BY_NAME[settings.engines[0]], usual_model(settings)
    return [
        Choice(engine.account, each) for each in (model, engine.cheap_model)[: 1 + is_mechanical]
    ]


def summarizers_for(settings: Settings) -> list[Choice]:
    """Return the choices for the close-out's summary, which needs no strong model."""
    rows = Row("", "", "mechanical-worker"), Row("", "")
    return [choice for row in rows for choice in choices_for(settings, row, 1)]


def usual_model(settings: Settings) -> str:
    return (_night_models(settings) or ("",))[-1]


def has_next_model(settings: Settings, row: Row, model: str) -> bool:
    """Return whether MODELS names a later model than the one on which this attempt has failed."""
    models = [each.model for each in choices_for(settings, row, 1) if each.model in settings.models]
    return not row.model and row.attempts < len(models) and model != models[-1]


def _night_models(settings: Settings) -> tuple[str, ...]:
    return settings.models or ((settings.model,) if settings.model else ())
