"""Follows queue.md from write to write, reading only the lines that changed."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import compress, count
from operator import ne

from awayrun.core.queue.reading import ParsedQueue, row_in
from awayrun.core.queue.row import Row
from awayrun.errors import OperatorError

RowChange = tuple[Row | None, Row | None]  # Before and after.


class QueueWatch:
    def __init__(self, zone: tzinfo) -> None:
        self.rows: dict[str, Row] = {}  # As the last sound queue had them.
        self.is_sound = False
        self._zone = zone
        self._reading: ParsedQueue | None = None
        self._lines: list[bytes] = []
        self._id_at: dict[int, str] = {}  # By the index of its line.

    def see(self, data: bytes) -> list[RowChange]:
        lines = data.splitlines(keepends=True)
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
        if len(lines) != len(self._lines):
            raise ValueError("lines have come or gone")
        for index in compress(count(), map(ne, self._lines, lines)):
            before = self.rows[self._id_at[index]]
            after = row_in(lines[index].decode(), before.line, reading.layout.columns, self._zone)
            if (after.id, after.after) != (before.id, before.after):
                raise ValueError("other rows may be affected")
            yield before, after

    def _read_whole(self, data: bytes) -> list[RowChange]:
        try:
            self._reading = reading = ParsedQueue(data, "queue.md", self._zone)
            self.is_sound = not reading.problems
        except OperatorError:
            self.is_sound = False
        if not self.is_sound:
            return []
        before, self.rows = self.rows, {row.id: row for row in reading.rows}
        self._id_at = {row.line - 1: row.id for row in reading.rows}
        pairs = [(before.get(name), self.rows.get(name)) for name in {**before, **self.rows}]
        return [(old, new) for old, new in pairs if not (old and new and old[:-1] == new[:-1])]
