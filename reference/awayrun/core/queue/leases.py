"""Which rows may be claimed."""

import re
from collections.abc import Callable

from awayrun.core.queue.row import Row

Lookup = Callable[[str], Row | None]

MAX_FOLLOW_ONS = 8
# How the evidence begins after `away answer`, `away drop` and the close-out.
ANSWERED = "answered: "
DROPPED = "dropped"
UNFINISHED = "unfinished at close-out"
_CONTINUED = re.compile(r"; continued in (\S+)$")
_KEPT = re.compile(r"work kept in (refs/away/[^\s;]+)")


def is_open(row: Row, max_attempts: int) -> bool:
    """Claimable now, or once a lease has lapsed and the rows before it are done."""
    return row.status in ("pending", "claimed") and row.attempts < max_attempts


def is_dropped(row: Row) -> bool:
    return row.status == "blocked" and row.evidence.startswith(DROPPED)


def free_at(row: Row) -> float:
    return row.lease_until if row.status == "claimed" else 0


def waits_for(row: Row, lookup: Lookup) -> Row | None:
    """The first row named in `after` that is not done."""
    for name in row.after:
        earlier = lookup(name)
        # A project wave is done only when its last follow-on row is.
        for _ in range(MAX_FOLLOW_ONS):
            if not earlier or earlier.status != "done":
                break
            continued = _CONTINUED.search(earlier.evidence)
            earlier = lookup(continued[1]) if continued else None
        if earlier:
            return earlier
    return None


def kept_work(row: Row) -> str:
    """The ref that the row's evidence names, which its next attempt starts from."""
    found = _KEPT.search(row.evidence)
    return found[1] if found else ""


def with_kept_work(evidence: str, ref: str) -> str:
    return f"{evidence}; work kept in {ref}" if ref else evidence


def with_follow_on(evidence: str, row_id: str) -> str:
    return f"{evidence}; continued in {row_id}"
