"""How a recorded night's queue came to be what it was."""

from collections.abc import Iterator, Mapping

from awayrun.core.queue.row import Row
from awaysim.replay.recording import Recording, rows_after, sightings


def history(recording: Recording) -> tuple[list[Row], list[tuple[float, str, Row]]]:
    """The rows at the start with those that the night added, and the operator's edits."""
    rows: dict[str, Row] = {}
    first: list[Row] = []
    edits: list[tuple[float, str, Row]] = []
    adder = ""
    for event in recording.events:
        for at, news in sightings([event], "queue"):
            now = {row.id: row for row in rows_after(list(rows.values()), news)}
            if not rows and not first:
                first = list(now.values())
            else:
                edits += [(at, *edit) for edit in _edits(rows, now, recording.self_claiming)]
            rows = now
        name = event.get("row", "")
        if event["event"] == "claimed" and name not in rows:
            rows[name] = Row(name, **event["cells"])._replace(after=(adder,))
            first.append(rows[name])
        if event["event"] in ("claimed", "settled") and name in rows:
            rows[name] = rows[name]._replace(status=event.get("status", "claimed"))
            adder = name if "new_rows" in event else adder
    return first, edits


def _edits(
    before: Mapping[str, Row], after: Mapping[str, Row], by_agent: bool
) -> Iterator[tuple[str, Row]]:
    yield from (("remove_row", row) for name, row in before.items() if name not in after)
    for name, row in after.items():
        if name not in before:
            yield "add_row", row
        elif not by_agent and row.status not in (before[name].status, "claimed"):
            yield "edit_row", row
