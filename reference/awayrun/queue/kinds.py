"""The kinds of row. A queue's `agent` column names one, and this table says how it is worked."""

from typing import NamedTuple


class RowKind(NamedTuple):
    name: str = ""  # It is also the name of the prompt's guide for this kind.
    commit_type: str = "feat"
    needs_check: bool = True  # If the row has none, its agent is asked for a test.
    is_reviewed: bool = False  # A second agent reads the change before it lands.
    is_mechanical: bool = False  # The engine's cheap model is enough for it.
    uses_web: bool = False  # It may search the web, and its sources count as its work.
    finds_work: bool = False  # It changes no file, and answers with new rows.
    is_wave: bool = False  # It works some steps of a project's wave, with the user's skills.


KINDS = {
    kind.name: kind
    for kind in (
        RowKind(),
        RowKind("mechanical-worker", commit_type="chore", is_mechanical=True),
        RowKind("stream-worker", is_reviewed=True),
        RowKind("researcher", commit_type="docs", needs_check=False, uses_web=True),
        RowKind("project", is_wave=True),
        RowKind("discover", needs_check=False, finds_work=True),
    )
}
