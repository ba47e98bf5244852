"""One row of a queue, as understood."""

from typing import Literal, NamedTuple

Status = Literal["pending", "claimed", "done", "blocked"]

AGENTS = ("mechanical-worker", "stream-worker", "researcher", "project", "discover")
AGENTS_WITHOUT_CHECK = ("researcher", "discover")
# What a row asks for, as opposed to where it stands.
ASKING_COLUMNS = ("item", "agent", "check", "expect", "scope", "default", "model")


class Row(NamedTuple):
    id: str
    item: str
    agent: str = ""  # One of AGENTS, or empty.
    status: Status = "pending"
    claimed_by: str = ""
    lease_until: float = 0.0  # Epoch seconds. An empty or unreadable lease is 0: expired.
    attempts: int = 0
    evidence: str = ""
    check: str = ""  # From its column, or from `check:` in the item.
    expect: str = ""
    after: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    default: str = ""
    model: str = ""
    line: int = 0
