"""Writes a scenario as the shortest YAML that loads as the same scenario."""

import io
import json
import re
from typing import Any

from awaysim.scenario.model import Scenario
from awaysim.scenario.schema import adapter

MAX_FLOW_CHARS = 72


def dump(scenario: Scenario) -> str:
    from ruamel.yaml import YAML

    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**30  # A folded line is harder to read than a long one.
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({key: _styled(value) for key, value in plain(scenario).items()}, text)
    return text.getvalue()


def plain(part: Any) -> Any:
    """Return a scenario, or a part of one, as mappings, lists and scalars without defaults."""
    kind: type = type(part)
    return adapter(kind).dump_python(part, exclude_defaults=True, warnings=False)


def brief(part: object) -> str:
    return json.dumps(plain(part), ensure_ascii=False)


def _styled(value: Any) -> Any:
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    if isinstance(value, str) and not value.isprintable():
        lines = value.split("\n")
        is_tidy = all(line.isprintable() and line == line.rstrip() for line in lines)
        is_block = is_tidy and len(lines) > 2 and re.match(r"\S", value) and value[-2:] != "\n\n"
        return (LiteralScalarString if is_block else DoubleQuotedScalarString)(value)
    if isinstance(value, str) and re.search(r"[?]|^[-:]|:$", value):
        return DoubleQuotedScalarString(value)  # Left plain, it might be misread inside braces.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, dict | list | tuple):
        return value
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap({key: _styled(each) for key, each in value.items()})
    else:
        styled = CommentedSeq(map(_styled, value))
    if len(flat := json.dumps(value)) <= MAX_FLOW_CHARS and not re.search(r"\\n.*\\n", flat):
        styled.fa.set_flow_style()
    return styled
