"""What a queue holds that no night reads. Often it is a typo."""

from collections.abc import Iterator

from awayrun.queue.reading import ParsedQueue
from awayrun.queue.table import COLUMNS, OPTIONAL_COLUMNS

HEADER_KEYS = ("started", "hard-stop", "gates", "armed-by")


def other_columns(reading: ParsedQueue) -> list[str]:
    known = (*COLUMNS, *OPTIONAL_COLUMNS)
    return [name for name in reading.layout.columns if name and name not in known]


def unused_parts(reading: ParsedQueue) -> Iterator[str]:
    if columns := other_columns(reading):
        yield f"Columns that are kept but not used: {', '.join(columns)}"
    if keys := [key for key in reading.header if key not in HEADER_KEYS]:
        yield f"Header keys that are kept but not used: {', '.join(keys)}"
    if reading.layout.columns and reading.layout.checkboxes:
        line = reading.layout.checkboxes[0] + 1
        yield f"The table is the queue, so the checklist at line {line} is not worked."
