"""Feed the output reader, and build the events that the CLI prints."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from awayrun.engines.claude.reader import OutputReader


def at(iso):
    return int(datetime.fromisoformat(iso).timestamp())


NOW = at("2027-01-02T11:00Z")  # A Saturday.
LIMIT = "You've hit your session limit · resets 2pm (UTC)"
LIMIT_RESET = at("2027-01-02T14:00Z")
INIT = {"type": "system", "subtype": "init", "session_id": "s1", "apiKeySource": "none"}


def read(stdout, exit_code=0, stderr="", now=NOW, zone=UTC, chunk=None):
    """The outcome and the facts."""
    reader = OutputReader()
    for data, feed in ((stdout, reader.feed), (stderr, reader.feed_stderr)):
        data = data.encode() if isinstance(data, str) else data
        step = chunk or len(data) or 1
        for start in range(0, len(data), step):
            feed(data[start : start + step])
    zone = ZoneInfo(zone) if isinstance(zone, str) else zone
    return reader.finish(exit_code, now, zone), reader.facts


def judge(*args, **options):
    """Kind, scope and reset."""
    outcome, _ = read(*args, **options)
    return outcome.kind, outcome.scope, outcome.resets_at


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def stream(*events):
    return "".join(compact(event) + "\n" for event in events)


def result(text="Done.", **fields):
    return {"subtype": "success", "is_error": False, "result": text, "type": "result", **fields}


def failure(text, **fields):
    return result(text, is_error=True, **fields)


def assistant(*blocks, **message):
    return {"type": "assistant", "message": {"content": list(blocks), **message}}


def tool_use(name, **inputs):
    return {"type": "tool_use", "id": "t1", "name": name, "input": inputs}


def tool_result(text):
    return {"type": "user", "message": {"content": [{"type": "tool_result", "content": text}]}}


def quota(**info):
    return {"type": "rate_limit_event", "rate_limit_info": info}
