"""Reads and writes a row's details, which stand under the table since a cell holds only a line.

Every line of them is quoted, so none can be taken for a row, a header line or a fence.
"""

import re
from collections.abc import Callable, Sequence

from awayrun.queue.cells import REFERENCE, reference_to, referred

HEADING = re.compile(r"#{1,6}\s+Details of\s+(\S+)", re.I)


def write_details(row_id: str, text: str, can_hold: Callable[[str], bool]) -> list[str]:
    """Return the lines from which `read_details` gets `text` back. The first is blank."""
    lines = ["", f"### Details of {row_id}", ""]
    for line in text.replace("&#", "&#38;#").split("\n"):
        if not (line.isprintable() and can_hold(line)):
            line = "".join(
                c if c == "\t" or (c.isprintable() and can_hold(c)) else reference_to(c)
                for c in line
            )
        lines.append(f"> {line}".rstrip(" "))
    return lines


def read_details(lines: Sequence[str], heading: int) -> tuple[str, int]:
    """Return the text that is quoted under the heading, and the index of the line after it."""
    quoted, stop = [], heading + 1
    for index in range(heading + 1, len(lines)):
        text = lines[index].strip()
        if text.startswith(">"):
            quoted.append(text[1:].removeprefix(" "))
            stop = index + 1
        elif text or quoted:
            break
    return tidy_details(REFERENCE.sub(referred, "\n".join(quoted))), stop


def tidy_details(text: str) -> str:
    """Return the text without the line endings and trailing blanks that editors change."""
    return "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text)).strip("\n")
