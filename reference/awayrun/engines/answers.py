"""What an agent may answer, as JSON Schema, and a forgiving reading of what it did answer."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from awayrun.text.characters import storable

Role = Literal["work", "review", "probe", "closeout", "orchestrate"]

PROBE_PROMPT = "Reply with the single word OK."
MAX_TEXT_CHARS = 4000
MAX_ENTRIES = 50

_TEXT = {"type": "string"}
_TYPE_NAMES = {str: "string", int: "integer", list: "array", dict: "object", type(None): "null"}


def _record(required: list[str], **properties: object) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": required}


def _list_of(item: Mapping[str, object]) -> dict[str, object]:
    return {"type": "array", "items": item}


_NEW_ROW = _record(
    ["item", "check", "tier"],
    item=_TEXT,
    check=_TEXT,
    tier={"enum": [1, 2]},
    agent={"enum": ["mechanical-worker", "stream-worker"]},
    scope=_list_of(_TEXT),
    default=_TEXT,
)
_PROPOSAL = _record(["title", "body"], title=_TEXT, body=_TEXT)
_WORK: dict[str, object] = {
    "status": {"enum": ["done", "no_change_needed", "unfinished", "question"]},
    "summary": _TEXT,
    "decisions": _list_of(_record(["decision", "undo"], decision=_TEXT, undo=_TEXT)),
    "question": _TEXT,
    "findings": _list_of(_record(["where", "what"], where=_TEXT, what=_TEXT)),
    "follow_on": _TEXT,
    "sources": _list_of(_TEXT),
    "check": _TEXT,
    "commit_message": _TEXT,
}
_SORTED = {"rows": _list_of(_NEW_ROW), "proposals": _list_of(_PROPOSAL)}

WORK_SCHEMA = _record(["status", "summary"], **_WORK)
DISCOVER_SCHEMA = _record(["status", "summary", "rows"], **_WORK, **_SORTED)
REVIEW_SCHEMA = _record(["verdict"], verdict={"enum": ["approve", "send_back"]}, summary=_TEXT)
CLOSEOUT_SCHEMA = _record(["summary"], summary=_TEXT, **_SORTED)


def schema_for(role: Role, finds_work: bool) -> dict[str, object]:
    work = DISCOVER_SCHEMA if finds_work else WORK_SCHEMA
    return {"work": work, "review": REVIEW_SCHEMA, "closeout": CLOSEOUT_SCHEMA}[role]


def strict(schema: Mapping[str, Any], is_optional: bool = False) -> dict[str, Any]:
    """Return the schema with a type on each node and no optional key. Those may be null instead."""
    node = dict(schema)
    if "enum" in node:
        node["type"] = _TYPE_NAMES[type(node["enum"][0])]
        node["enum"] = node["enum"] + [None] * is_optional
    if "items" in node:
        node["items"] = strict(node["items"])
    if listed := node.get("properties"):
        node["properties"] = {k: strict(listed[k], k not in node["required"]) for k in listed}
        node |= {"required": list(listed), "additionalProperties": False}
    return node | {"type": [node["type"], "null"]} if is_optional else node


def validated(value: Any, schema: Mapping[str, Any]) -> Any:
    """Return the value without nulls and unknown keys. Raise ValueError if it does not fit.

    The schema is one from `strict`, and a key that is missing counts as null.
    """
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if _TYPE_NAMES.get(type(value)) not in types or value not in schema.get("enum", [value]):
        raise ValueError("the answer does not fit its schema")
    if isinstance(value, list):
        return [validated(entry, schema["items"]) for entry in value]
    if isinstance(value, dict):
        parts = ((k, validated(value.get(k), part)) for k, part in schema["properties"].items())
        return {key: part for key, part in parts if part is not None}
    return value


class NewRow(NamedTuple):
    item: str
    check: str
    tier: int
    agent: str
    scope: tuple[str, ...]
    default: str


class Answer(NamedTuple):
    """Every field is a model's word. None of it decides whether a row is done."""

    status: str = ""
    summary: str = ""
    question: str = ""
    follow_on: str = ""
    verdict: str = ""
    check: str = ""  # The command that proves its work, if its row has no check.
    commit_message: str = ""
    decisions: tuple[tuple[str, str], ...] = ()  # What, and how to undo it.
    findings: tuple[tuple[str, str], ...] = ()  # Where, and what.
    sources: tuple[str, ...] = ()
    rows: tuple[NewRow, ...] = ()
    proposals: tuple[tuple[str, str], ...] = ()  # Title and body.


def bounded(value: object, depth: int = 4) -> Any:
    """Return the answer, cut to a size that is fit for the journal."""
    if isinstance(value, str):
        return value[:MAX_TEXT_CHARS]
    if isinstance(value, list):
        return [bounded(entry, depth - 1) for entry in value[:MAX_ENTRIES]] if depth else None
    if isinstance(value, dict):
        entries = list(value.items())[:MAX_ENTRIES]
        return {key: bounded(entry, depth - 1) for key, entry in entries} if depth else None
    return value


def read_answer(given: Mapping[str, Any] | None) -> Answer:
    if not given:
        return Answer()
    texts: list[Any] = [_text(given.get(name)) for name in Answer._fields[:7]]
    answer = Answer(*texts)
    if not any(isinstance(value, list) and value for value in given.values()):
        return answer
    return answer._replace(
        decisions=_pairs(given.get("decisions"), "decision", "undo"),
        findings=_pairs(given.get("findings"), "where", "what"),
        sources=_texts(given.get("sources")),
        rows=tuple(map(_new_row, _records(given.get("rows")))),
        proposals=_pairs(given.get("proposals"), "title", "body"),
    )


def _new_row(given: Mapping[str, Any]) -> NewRow:
    return NewRow(
        _text(given.get("item")),
        _text(given.get("check")),
        1 if given.get("tier") == 1 else 2,
        "mechanical-worker" if given.get("agent") == "mechanical-worker" else "stream-worker",
        _texts(given.get("scope")),
        _text(given.get("default")),
    )


def _text(value: object) -> str:
    return storable(value) if isinstance(value, str) else ""


def _texts(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value))) if isinstance(value, list) else ()


def _records(value: object) -> list[Mapping[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _pairs(value: object, first: str, second: str) -> tuple[tuple[str, str], ...]:
    pairs = ((_text(entry.get(first)), _text(entry.get(second))) for entry in _records(value))
    return tuple(pair for pair in pairs if any(pair))
