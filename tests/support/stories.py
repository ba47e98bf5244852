"""Simulated nights, as the report sees them."""

from pathlib import Path

from awayrun.report.story import Story
from awayrun.stores.journal import read_ledger
from awaysim.fakes.files import MemoryFiles
from awaysim.fakes.machine import Life
from awaysim.memory.runner import simulate
from awaysim.scenario.load import load

ROUGH = Path(__file__).parent.parent / "report" / "rough.yaml"


def play(source, folder=None):
    """`source` is a scenario's path, or its text without the `why`."""
    if isinstance(source, str):
        path = folder / "night.yaml"
        path.write_text(f"why: A test.\n{source}", encoding="utf-8")
        source = path
    world = simulate(load(source))
    assert not world.problems
    return world


def files_of(world):
    return MemoryFiles(Life(world.machine, is_watchdog=False))


def story_of(world, **changes):
    """`changes` are cells by row id: what the operator has done to the queue since."""
    ledger = read_ledger(files_of(world), world.places.journal)
    rows = [row._replace(**changes.get(row.id, {})) for row in world.queue.parse().rows]
    return Story(ledger, rows, world.wall_time, world.zone)
