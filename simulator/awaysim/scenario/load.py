"""Reads a scenario file. Every mistake is raised as an OperatorError with its line."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from awayrun.errors import OperatorError
from awayrun.text.characters import decode
from awaysim.scenario.mistakes import mistakes, suggestion
from awaysim.scenario.model import Scenario
from awaysim.scenario.schema import adapter

MAX_VALUES = 200_000  # Values are counted with aliases expanded.
MAX_TEXT_CHARS = 20_000_000
MAX_DEPTH = 20
TOO_DEEP = f"is nested more than {MAX_DEPTH} deep, or an alias holds itself"
ODD_BLANKS = {"\t": "tab", "\xa0": "no-break space", "\u3000": "full-width space"}

Place = Sequence[str | int]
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


def _compose(text: str, path: str) -> Any:
    """Parse the YAML, and stop as soon as it holds too many values."""
    count = itertools.count(1)

    class CountingComposer(Composer):
        def compose_node(self, parent: Any, index: Any) -> Any:
            if next(count) > 2 * MAX_VALUES:  # A key is a node too.
                raise OperatorError(f"has more than {MAX_VALUES:,} values; split it", path)
            return super().compose_node(parent, index)

    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = CountingComposer
    return yaml.compose(text)


def _mend(text: str, line: int) -> str:
    """Return advice for a syntax error, whose cause may lie on the line before it."""
    near = "".join(text.split("\n")[max(line - 2, 0) : line])
    for blank, name in ODD_BLANKS.items():
        if blank in near:
            return f"replace the {name} on this line or the last with plain spaces"
    return "put quotes around text that holds : # [ or {"


class Document:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._values = self._characters = 0
        try:
            self._root: Node | None = _compose(text, path)
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 0
            cause = f"is not YAML: {error.problem}; {_mend(text, line)}"
            raise OperatorError(cause, path, line) from None
        except (YAMLError, AssertionError, ValueError) as error:
            raise OperatorError(f"is not YAML: {str(error).splitlines()[0]}", path) from None
        except RecursionError:
            raise OperatorError(TOO_DEEP, path) from None
        if not isinstance(self._root, MappingNode):
            raise OperatorError("is not a scenario; start with `why: what it shows`", path, 1)
        self.value = self._plain(self._root, 0)

    def line_of(self, place: Place) -> int:
        """Return the line of this place, or of its nearest parent that the file spells out."""
        node = marked = self._root
        for part in place:
            if isinstance(node, MappingNode):
                marked, node = next((p for p in node.value if p[0].value == part), (marked, node))
            elif isinstance(node, SequenceNode) and isinstance(part, int):
                marked = node = node.value[part]
        return int(marked.start_mark.line) + 1 if marked else 0

    def _plain(self, node: Node, depth: int) -> Any:
        self._values += 1
        self._characters += len(node.value)
        if depth > MAX_DEPTH:
            raise self._refusal(node, TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_TEXT_CHARS:
            raise self._refusal(node, "is too large, with any aliases expanded; split it")
        if isinstance(node, SequenceNode):
            return [self._plain(each, depth + 1) for each in node.value]
        if isinstance(node, MappingNode):
            return self._mapping(node, depth)
        if self._text.startswith("!", node.start_mark.index):
            raise self._refusal(node, "YAML reads a leading ! as a tag; put the text in quotes")
        if re.search("[\ud800-\udfff]", node.value):
            raise self._refusal(node, "holds half a surrogate pair; write \\U and eight digits")
        return None if str(node.tag).endswith(":null") else node.value

    def _mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._refusal(key, "a key must be text; put quotes around it")
            if key.value in mapping:
                raise self._refusal(key, f"{key.value} is given twice; remove one")
            mapping[key.value] = self._plain(value, depth + 1)
        return mapping.pop("<<") | mapping if isinstance(mapping.get("<<"), dict) else mapping

    def _refusal(self, node: Node, cause: str) -> OperatorError:
        return OperatorError(cause, self._path, node.start_mark.line + 1)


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
