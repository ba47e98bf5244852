"""Which kinds of event a sweep has reached. This alone reads the journal."""

import re
from typing import get_args

from awayrun.core.claude.outcome import Kind
from awayrun.core.journal.events import LINES
from awayrun.core.journal.records import Cause, Result
from awaysim.memory.world import World

WANTED = {
    "event": tuple(LINES),
    "kind": get_args(Kind),
    "cause": get_args(Cause),
    "result": get_args(Result),
}
EVERYTHING = frozenset(f"{key} {value}" for key, values in WANTED.items() for value in values)
_FIELD = re.compile(rf'"({"|".join(WANTED)})":"([^"]*)"')


def reached_in(world: World) -> set[str]:
    lines = world.disk.read(world.places.journal).decode(errors="replace").split("\n")
    # A wait has a cause too, of another sort.
    journal = "".join([line for line in lines if '"event":"waiting"' not in line])
    found = {f"{key} {value}" for key, value in set(_FIELD.findall(journal))}
    has_waited = len(journal) < sum(map(len, lines))
    return (found | {"event waiting"} if has_waited else found) & EVERYTHING
