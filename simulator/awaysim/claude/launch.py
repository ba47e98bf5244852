"""One start of claude, as read from its command line and environment."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple, cast

from awayrun.core.claude.invocation import METERED_VARIABLES
from awaysim.scenario.steps import Caller


class Launch(NamedTuple):
    role: Caller
    subject: str = ""  # A row's id or a job's label.
    tag: str = ""
    session_id: str = ""
    resumed: bool = False
    model: str = ""  # As asked for.
    max_turns: float = inf
    budget_usd: float = inf
    wants_answer: bool = False
    persists: bool = True
    retries: bool = True
    has_api_key: bool = False


def read_launch(argv: Sequence[str], env: Mapping[str, str | None]) -> Launch:
    """`env` is the child's whole environment. A call with no AWAY_ROLE is a probe or a job."""
    after = dict(pairwise(argv))
    persists = "--no-session-persistence" not in argv
    return Launch(
        cast(Caller, env.get("AWAY_ROLE") or ("job" if persists else "probe")),
        env.get("AWAY_ROW") or "",
        env.get("AWAY_TAG") or "",
        after.get("--resume") or after.get("--session-id", ""),
        "--resume" in after,
        after.get("--model", ""),
        float(after.get("--max-turns", inf)),
        float(after.get("--max-budget-usd", inf)),
        "--json-schema" in after,
        persists,
        env.get("CLAUDE_CODE_MAX_RETRIES") != "0",
        any(map(env.get, METERED_VARIABLES)),
    )
