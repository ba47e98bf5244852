"""Reading a scenario file. Every mistake is an OperatorError with its line."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from awayrun.core.text.characters import decode
from awayrun.errors import OperatorError
from awaysim.scenario.document import Document, Place
from awaysim.scenario.mistakes import mistakes, suggestion
from awaysim.scenario.model import Scenario
from awaysim.scenario.schema import adapter

MAX_FILE_BYTES = 2_000_000
UNKNOWN_KEY = "unexpected_keyword_argument"
WANTED = {
    "dataclass_type": "a mapping of keys",
    "dict_type": "a mapping of keys",
    "tuple_type": "a list",
    "string_type": "text",
    "bool_parsing": "true or false",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
}


def load(path: str | Path) -> Scenario:
    with open(path, "rb") as file:
        return parse(file.read(MAX_FILE_BYTES + 1), str(path))


def parse(data: bytes, path: str) -> Scenario:
    if len(data) > MAX_FILE_BYTES:
        raise OperatorError(f"is over {MAX_FILE_BYTES:,} bytes; split it into scenarios", path)
    document = Document(decode(data, path), path)
    try:
        scenario: Scenario = adapter(Scenario).validate_python(document.value)
    except ValidationError as refusal:
        # A misspelt key is often why another is missing.
        errors = sorted(refusal.errors(), key=lambda error: error["type"] != UNKNOWN_KEY)
        line = document.line_of(errors[0]["loc"])
        raise OperatorError(_explain(errors[0]), path, line) from None
    for place, cause in mistakes(scenario):
        raise OperatorError(cause, path, document.line_of(place))
    return scenario


def _explain(error: ErrorDetails) -> str:
    place, kind, given = error["loc"], error["type"], error["input"]
    name = next(part for part in reversed(place) if isinstance(part, str) and part != "[key]")
    if kind == UNKNOWN_KEY:
        known = [field.name for field in fields(_class_at(place[:-1]))]
        return f"unknown key {name!r}; {suggestion(name, known)}"
    if kind == "missing":
        return f"`{name}` is missing; add it"
    if kind == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        subject = "a key here" if "[key]" in place else name
        return f"{subject} cannot be {given!r}; {suggestion(str(given), choices)}"
    if kind in WANTED:
        return (
            f"{name} must be {WANTED[kind]}, not {'empty' if given is None else repr(given)[:60]}"
        )
    return f"{name}: {error['msg'].removeprefix('Value error, ')}"


def _class_at(place: Place) -> Any:
    kind: Any = Scenario
    parts = (part for part in place if isinstance(part, str))
    for name in parts:
        hint = get_type_hints(kind)[name]
        if get_origin(hint) is Mapping:
            next(parts)
        kind = _class_in(hint)
    return kind


def _class_in(hint: Any) -> Any:
    return hint if is_dataclass(hint) else next(filter(None, map(_class_in, get_args(hint))), None)
