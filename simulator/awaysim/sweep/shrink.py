"""Makes a failing night as small as it can be while it breaks the same invariant."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any

from awaysim.scenario.mistakes import mistakes
from awaysim.scenario.model import Scenario
from awaysim.sweep.check import check_night

MAX_TRIALS = 6000
# The rows that are dropped may have taken this many port calls.
OPERATION_SHIFTS = range(15, 60)


def shrink(scenario: Scenario, invariant: str) -> Scenario:
    trials = skipped = 0

    def still_fails(smaller: Scenario) -> bool:
        nonlocal trials
        trials += 1
        if trials > MAX_TRIALS or next(mistakes(smaller), None):
            return False
        return any(each.invariant == invariant for each in check_night(smaller)[1])

    # Each pass goes on from where the last success was, and the last one tries everything.
    while trials <= MAX_TRIALS:
        candidates = list(_smaller_nights(scenario))
        order = [*range(skipped, len(candidates)), *range(min(skipped, len(candidates)))]
        found = next((index for index in order if still_fails(candidates[index])), None)
        if found is not None:
            scenario, skipped = candidates[found], found
        elif shifted := next(filter(still_fails, _shifted_nights(scenario)), None):
            scenario = shifted
        else:
            break
    return scenario


def _smaller_nights(scenario: Scenario) -> Iterator[Scenario]:
    for rows in _shorter(scenario.queue):
        yield _with_rows(scenario, rows)
    yield from _simpler(scenario)


def _shifted_nights(scenario: Scenario) -> Iterator[Scenario]:
    """Yield nights without the first row, in which events that count port calls come sooner."""
    if not any(event.operation for event in scenario.events):
        return
    shorter = _with_rows(scenario, scenario.queue[1:])
    for shift in OPERATION_SHIFTS:
        events = tuple(
            replace(event, operation=max(1, event.operation - shift)) if event.operation else event
            for event in shorter.events
        )
        yield replace(shorter, events=events)


def _with_rows(scenario: Scenario, rows: tuple[Any, ...]) -> Scenario:
    gone = {row.id for row in scenario.queue} - {row.id for row in rows}
    return replace(
        scenario,
        queue=tuple(
            replace(row, after=tuple(n for n in row.after if n not in gone)) for row in rows
        ),
        claude={key: steps for key, steps in scenario.claude.items() if key not in gone},
    )


def _shorter(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Yield shorter copies. Large cuts and cuts from the end come first."""
    size = len(items)
    while size:
        for end in range(len(items), 0, -size):
            yield items[: max(0, end - size)] + items[end:]
        size //= 2


def _simpler(value: Any) -> Iterator[Any]:
    """Yield copies with one part dropped, or put back to its default."""
    if isinstance(value, tuple):
        yield from _shorter(value)
        for index, part in enumerate(value):
            yield from ((*value[:index], each, *value[index + 1 :]) for each in _simpler(part))
    elif isinstance(value, Mapping):
        yield from map(dict, _shorter(tuple(value.items())))
        for key, part in value.items():
            yield from ({**value, key: each} for each in _simpler(part) if each != ())
    elif is_dataclass(value) and not isinstance(value, type):
        for field in fields(value):
            part = getattr(value, field.name)
            usual = field.default if field.default_factory is MISSING else field.default_factory()
            # Rows keep their ids, so that dropping one renames no other.
            if part != usual and field.name != "id":
                simpler = [usual] if usual is not MISSING else []
                for each in (*simpler, *_simpler(part)):
                    yield replace(value, **{field.name: each})
