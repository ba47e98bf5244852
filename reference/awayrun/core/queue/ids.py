"""New ids, and the references between rows."""

import re
from collections.abc import Iterator, Mapping, Sequence

from awayrun.core.queue.row import Row

MAX_DIGITS = 9


class Numbering:
    """Goes on in the style of the last numbered id."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._prefix, self._width, self._highest = "Q-", 2, 0
        self._taken = {row_id.lower() for row_id in ids}
        for row_id in reversed(ids):
            prefix = row_id.rstrip("0123456789")
            if 0 < len(row_id) - len(prefix) <= MAX_DIGITS:
                digits = row_id[len(prefix) :]
                self._prefix, self._width = prefix, len(digits)
                break
        self._pass(" ".join(ids))

    def retire(self, text: str) -> None:
        """Never give an id that `text` mentions. Bare numbers are too common to tell."""
        if self._prefix:
            self._pass(text)

    def peek(self) -> str:
        while (
            row_id := f"{self._prefix}{self._highest + 1:0{self._width}}"
        ).lower() in self._taken:
            self._highest += 1
        return row_id

    def take(self) -> str:
        row_id = self.peek()
        self._highest += 1
        return row_id

    def _pass(self, text: str) -> None:
        mention = rf"(?<![\w-]){re.escape(self._prefix)}([0-9]{{1,{MAX_DIGITS}}})(?![0-9])"
        self._highest = max([self._highest, *map(int, re.findall(mention, text, re.I))])


def cycles(rows: Mapping[str, Row]) -> Iterator[list[Row]]:
    """Rows that wait for each other, each cycle once. The keys are what `after` holds."""
    visited: set[str] = set()
    for root in rows:
        if root in visited:
            continue
        # By hand: a chain of 10,000 rows is deeper than Python's stack.
        trail = {root: iter(rows[root].after)}
        has_cycle = False
        while trail:
            last = next(reversed(trail))
            wanted = next(trail[last], None)
            if wanted is None:
                visited.add(trail.popitem()[0])
            elif wanted in trail and not has_cycle:
                has_cycle = True
                ids = list(trail)
                yield [rows[row_id] for row_id in ids[ids.index(wanted) :]]
            elif wanted in rows and wanted not in visited and wanted not in trail:
                trail[wanted] = iter(rows[wanted].after)
