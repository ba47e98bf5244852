"""The stub with no scenario: it takes any row, does none of its work, and says so."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

from awaysim.scenario.shell import file_stem

SAYING = "This is awaysim-claude, a stub: it called no model and did no real work."
ANSWERS: dict[str, dict[str, object]] = {
    "work": {"status": "done", "rows": [], "sources": ["none: awaysim-claude is a stub"]},
    "review": {"verdict": "approve"},
}


def answer(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """Return what to print. A row gets a file in its lane, so that there is something to land."""
    options, role = dict(pairwise(argv)), env.get("AWAY_ROLE", "")
    if role == "work":
        note = Path(f"awaysim-stub-{file_stem(env.get('AWAY_ROW', ''))}.txt")
        note.unlink(missing_ok=True)  # Were it a link, writing would leave the lane.
        note.write_bytes(f"{SAYING}\nWritten by {env.get('AWAY_TAG', '')}.\n".encode())
    if argv[1] == "exec":
        from awaysim.codex.stream import Stream

        lines = Stream(str(uuid4()), "", "")
        said = lines.success(SAYING, {**ANSWERS.get(role, {}), "summary": SAYING})
        return f"{lines.init(False)}{said}{lines.totals(0, 0, 1, ())}".rstrip()
    session = {"session_id": options.get("--resume") or options.get("--session-id", "")}
    init = {"type": "system", "subtype": "init", "model": "stub", "apiKeySource": "none", **session}
    result: dict[str, object] = {"type": "result", "subtype": "success", "is_error": False}
    result |= {"result": SAYING, "total_cost_usd": 0, "num_turns": 1, **session}
    if "--json-schema" in options:
        result["structured_output"] = {**ANSWERS.get(role, {}), "summary": SAYING}
    if (form := options.get("--output-format")) == "stream-json":
        return f"{json.dumps(init)}\n{json.dumps(result)}"
    return json.dumps(result) if form == "json" else SAYING
