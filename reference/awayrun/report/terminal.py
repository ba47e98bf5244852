"""A console that prints outside text as it is."""

import sys
from typing import TextIO

from rich.console import Console


def open_console(stream: TextIO | None = None) -> Console:
    """It follows NO_COLOR, COLUMNS and whether the stream is a terminal."""
    return Console(file=stream or sys.stdout, markup=False, emoji=False, highlight=False)


def is_ascii_only(console: Console) -> bool:
    return console.options.ascii_only or console.is_dumb_terminal
