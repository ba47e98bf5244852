"""YAML as mappings, lists and text, remembering the line that each came from."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from awayrun.errors import OperatorError

MAX_VALUES = 200_000  # With aliases expanded.
MAX_TEXT_CHARS = 20_000_000
MAX_DEPTH = 20
TOO_DEEP = f"is nested more than {MAX_DEPTH} deep, or an alias holds itself"
ODD_BLANKS = {"\t": "tab", "\xa0": "no-break space", "\u3000": "full-width space"}

Place = Sequence[str | int]


def _compose(text: str, path: str) -> Any:
    """Values are counted as they are read, since reading takes the time and the memory."""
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
    """The parser may meet the fault only on the line after its cause."""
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
        """Of as much of the place as the file spells out."""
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
