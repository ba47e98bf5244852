"""Feeds an engine's reader, and asserts what must hold of any outcome."""

import json
from datetime import UTC
from typing import get_args

from awayrun.outcomes import Kind


def outcome_of(reader, stdout, stderr, exit_code, step, now):
    for start in range(0, len(stdout), step):
        reader.feed(stdout[start : start + step])
    reader.feed_stderr(stderr)
    outcome = reader.finish(exit_code, now, UTC)
    assert outcome.kind in get_args(Kind)
    assert outcome.kind == "ok" or outcome.reason
    assert "\n" not in outcome.reason and "\x1b" not in outcome.reason
    assert outcome.kind != "limit" or outcome.scope
    json.dumps([outcome, vars(reader.facts)], ensure_ascii=False).encode()
    return outcome
