"""Reads our Codex command line."""

import tomllib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import cast

from awayrun.engines.codex.engine import CodexEngine
from awaysim.claude.script import Launch
from awaysim.scenario.steps import Caller


def read_launch(argv: Sequence[str], env: Mapping[str, str | None]) -> Launch:
    """Read a launch from its command line and its whole environment.

    A new session has no id, which is for the fake to give. There is no cap on turns or cost.
    """
    after, persists = dict(pairwise(argv)), "--ephemeral" not in argv
    models = [tomllib.loads(word)["model"] for word in argv if word.startswith("model=")]
    return Launch(
        cast(Caller, env.get("AWAY_ROLE") or ("job" if persists else "probe")),
        env.get("AWAY_ROW") or "",
        env.get("AWAY_TAG") or "",
        after.get("resume", ""),
        "resume" in after,
        models[-1] if models else "",
        wants_answer="--output-schema" in after,
        persists=persists,
        has_api_key=any(map(env.get, CodexEngine.billing_variables)),
        account="codex",
    )
