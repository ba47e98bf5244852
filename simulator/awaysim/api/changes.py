"""How two recordings differ, apart from ids, times and amounts."""

import json
import re
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from awayrun.core.output.reader import OutputReader
from awaysim.api.recording import Recording

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RESET = re.compile(r"(?:[A-Z][a-z]{2} \d+, )?(?:\d{4}, )?\d+(?::\d+)?[ap]m")
_MODEL = re.compile(r"claude-[a-z]+[-\d]*")
_AMOUNT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=~))\d+")  # A port, or a count of tokens.


def conclusions(run: Recording) -> dict[str, object]:
    """What the watchdog would act on."""
    reader = OutputReader()
    reader.feed(run["stdout"].encode())
    reader.feed_stderr(run["stderr"].encode())
    outcome = reader.finish(run["exit_code"], run["recorded_at"], ZoneInfo(run["tz"]))
    facts, served = reader.facts, run["expect"]["resets_at"]
    return {
        "kind": outcome.kind,
        "scope": outcome.scope,
        "reset": "as served" if outcome.resets_at == served else outcome.resets_at,
        "has a session": bool(facts.session_id),
        "session is gone": facts.session_is_gone,
        "API key": facts.api_key_source,
        "overage": facts.using_overage,
        "windows": sorted(facts.windows),
        "has an answer": facts.answer is not None,
        "has a cost": facts.session_cost_usd is not None,
        "denials": len(facts.denials),
    }


def changed_conclusions(old: Recording, new: Recording) -> list[str]:
    was, now = conclusions(old), conclusions(new)
    return [f"{key}: {was[key]} -> {now[key]}" for key in was if was[key] != now[key]]


def changed_shape(old: Recording, new: Recording) -> list[str]:
    was, now = set(_shape(old)), set(_shape(new))
    return [f"{'-' if line in was else '+'} {line}" for line in sorted(was ^ now)]


def _shape(run: Recording) -> Iterator[str]:
    yield f"exit status {run['exit_code']}"
    for stream in ("stdout", "stderr"):
        for line in filter(None, run[stream].split("\n")):
            try:
                event = json.loads(line)
            except ValueError:
                event = None
            if not isinstance(event, dict):
                yield f"{stream}: {_timeless(line)}"
                continue
            name = "/".join(event[key] for key in ("type", "subtype") if key in event) or "answer"
            yield from _fields(name, event)
            if event.get("is_error"):
                for said in event.get("errors") or [event.get("result", "")]:
                    yield f"{name} says: {_timeless(said)}"


def _fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            # A tool's input and result are the script's and the machine's, not the CLI's.
            if key not in ("input", "tool_input", "tool_use_result"):
                yield from _fields(f"{path}.{_MODEL.sub('MODEL', key)}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(f"{path}[]", inner)
    else:
        kinds = {str: "text", bool: "boolean", type(None): "null"}
        yield f"{path}: {kinds.get(type(value), 'number')}"


def _timeless(words: str) -> str:
    return _AMOUNT.sub("N", _RESET.sub("TIME", _UUID.sub("ID", words)))
