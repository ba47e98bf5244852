"""Follows queue.md from write to write, reading only the lines that changed."""

from collections.abc import Iterator
from datetime import tzinfo

from awayrun.core.queue.fields import read_row
from awayrun.core.queue.reading import Reading
from awayrun.core.queue.row import Row
from awayrun.errors import OperatorError

RowChange = tuple[Row | None, Row | None]  # Before and after.


class QueueWatch:
    def __init__(self, zone: tzinfo) -> None:
        self.rows: dict[str, Row] = {}  # As the last sound queue had them.
        self.is_sound = False
        self._zone = zone
        self._reading: Reading | None = None
        self._lines: list[bytes] = []
        self._id_at: dict[int, str] = {}  # By the index of its line.

    def see(self, data: bytes) -> list[RowChange]:
        lines = data.split(b"\n")
        try:
            changes = list(self._changed_rows(lines))
        except (ValueError, KeyError):
            changes = self._read_whole(data)
        else:
            self.rows.update({after.id: after for _, after in changes if after})
        self._lines = lines
        return changes

    def _changed_rows(self, lines: list[bytes]) -> Iterator[RowChange]:
        """ValueError or KeyError unless rows of a table have changed in place, and nothing else."""
        reading = self._reading
        if not (reading and self.is_sound and reading.layout.columns):
            raise ValueError("there is no table to compare with")
        pairs = enumerate(zip(self._lines, lines, strict=True))
        for index in [index for index, (old, new) in pairs if old != new]:
            before = self.rows[self._id_at[index]]
            after = read_row(reading.cells_of(lines[index].decode()), before.line, self._zone)
            if (after.id, after.after) != (before.id, before.after):
                raise ValueError("other rows may be affected")
            yield before, after

    def _read_whole(self, data: bytes) -> list[RowChange]:
        try:
            self._reading = reading = Reading(data, "queue.md", self._zone)
            self.is_sound = not reading.problems
        except OperatorError:
            self.is_sound = False
        if not self.is_sound:
            return []
        before, self.rows = self.rows, {row.id: row for row in reading.rows}
        self._id_at = {row.line - 1: row.id for row in reading.rows}
        pairs = [(before.get(name), self.rows.get(name)) for name in {**before, **self.rows}]
        return [
            (old, new)
            for old, new in pairs
            if not (old and new and old._replace(line=new.line) == new)
        ]
