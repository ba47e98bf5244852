"""A simulated night, as the report sees it."""

from awayrun.report.contents import Report
from awayrun.stores.journal import read_ledger
from awaysim.fakes.files import MemoryFiles
from awaysim.fakes.machine import Life
from awaysim.memory.world import World


def story_of(world: World) -> Report:
    """OperatorError if its journal is damaged."""
    files = MemoryFiles(Life(world.machine, is_watchdog=False))
    queue = world.queue.parse()
    return Report(
        read_ledger(files, world.places.journal),
        queue.rows if queue else (),
        world.wall_time,
        world.zone,
        is_alive=False,
        settings=world.settings,
    )
