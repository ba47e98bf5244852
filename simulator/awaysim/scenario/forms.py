"""How values are spelled in YAML. Importing this does not import pydantic."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from awayrun.text.times import UNIT_SECONDS, parse_duration

MAX_DURATION_SECONDS = 400 * 86400

DURATION = r"[+-]?(?:0|(?:[0-9]+(?:\.[0-9]+)?[dhms] ?)+)"
CLOCK_TIME = r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[ T])?(?:[01]?[0-9]|2[0-3])(?::[0-5][0-9]){1,2}"


class Strict:
    """Is the base of every part of a scenario, and refuses unknown keys."""

    __slots__ = ()
    __pydantic_config__: ClassVar = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "use_attribute_docstrings": True,
    }


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True, eq=False)
class Form:
    """An annotation: `read` runs before a field is validated, and `write` after it is dumped."""

    read: Callable[[Any], Any] = _unchanged
    write: Callable[[Any], Any] = _unchanged
    schema: Callable[[Any], Any] = field(default=_unchanged)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        inner = handler(source)
        return core_schema.no_info_before_validator_function(
            self.read,
            inner,
            serialization=core_schema.wrap_serializer_function_ser_schema(
                lambda value, dump: self.write(dump(value)), schema=inner
            ),
        )

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> Any:
        return self.schema(handler(core))


def read_duration(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(DURATION, text):
        raise ValueError(f"{text!r} is not a duration; write it like 45s, 20m, 1h30m or 2d")
    seconds = 0 if text.lstrip("+-") == "0" else parse_duration(text.lstrip("+-"))
    if seconds > MAX_DURATION_SECONDS:
        raise ValueError(f"{text} is longer than {write_duration(MAX_DURATION_SECONDS)}")
    return -seconds if text.startswith("-") else float(seconds)


def write_duration(seconds: float) -> str:
    text, rest = "-" if seconds < 0 else "", abs(seconds)
    for unit in "dhm":
        count, rest = divmod(rest, UNIT_SECONDS[unit])
        text += f"{count:.0f}{unit}" if count else ""
    if rest or not text:
        text += f"{rest:.6f}".rstrip("0").rstrip(".") + "s"
    return text


def _read_length(text: object) -> float:
    if (seconds := read_duration(text)) < 0:
        raise ValueError(f"{text} is negative; remove the minus sign")
    return seconds


def _read_when(text: object) -> float | str:
    if isinstance(text, str) and re.fullmatch(CLOCK_TIME, text):
        return text
    if isinstance(text, str) and re.fullmatch(DURATION, text):
        return _read_length(text)
    raise ValueError(f"{text!r} is not a time; write it like +90m, 02:30 or 2027-01-05 02:30")


def _write_when(when: float | str) -> str:
    return when if isinstance(when, str) else f"+{write_duration(when)}"


def _matching(pattern: str) -> Callable[[Any], Any]:
    return lambda _: {"anyOf": [{"type": "string", "pattern": f"^(?:{pattern})$"}, {"const": 0}]}


def between(low: float, high: float) -> Form:
    def read(text: Any) -> Any:
        try:
            inside = low <= float(text) <= high
        except (TypeError, ValueError):
            inside = False
        if not inside:
            raise ValueError(f"{text!r} is not a number from {low} to {high}")
        return text

    return Form(read, schema=lambda schema: schema | {"minimum": low, "maximum": high})


def short_for(key: str, schema: Mapping[str, Any]) -> Form:
    """Return the form in which a lone value stands for a mapping with only `key`."""
    return Form(
        lambda value: {key: value} if isinstance(value, str) else value,
        lambda value: value[key] if list(value) == [key] else value,
        lambda full: {"anyOf": [dict(schema), full]},
    )


ONE_OR_MORE = Form(
    lambda value: value if isinstance(value, list) else [value],
    lambda values: values[0] if len(values) == 1 else list(values),
    lambda full: {"anyOf": [full["items"], full]},
)
SCALAR = {"type": ["string", "number", "boolean"]}

# Every scalar is read as text, so that `true`, `1.10` and `23:00` stay as they were typed.
Text = Annotated[str, Form(schema=lambda _: dict(SCALAR))]
Texts = Annotated[tuple[Text, ...], ONE_OR_MORE]
# It is in seconds.
Duration = Annotated[float, Form(_read_length, write_duration, _matching(DURATION))]
# It is in seconds, and may be negative.
Shift = Annotated[float, Form(read_duration, write_duration, _matching(DURATION))]
# A moment is a number of seconds after the start, or a local time as it was typed.
When = Annotated[float | str, Form(_read_when, _write_when, _matching(f"{DURATION}|{CLOCK_TIME}"))]
Dollars = Annotated[float, between(0, 1_000_000)]
Count = Annotated[int, between(0, 100_000)]
