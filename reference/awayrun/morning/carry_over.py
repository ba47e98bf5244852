"""Keeps what `--carry-over` needs of the newest cleaned night, in the repository's git folder.

That is its queue, its rulings and the settings that the operator chose, laid out as a night.
"""

import os
from contextlib import suppress

from awayrun.arming.initial_queue import QUESTION
from awayrun.config.env_file import FILLED_IN, carried_layer, render_settings
from awayrun.config.setting_table import PLACE_KEYS
from awayrun.errors import OperatorError
from awayrun.git.branches import Branches
from awayrun.morning.night import NightOnDisk
from awayrun.nights import ARMED_AT_NAME, ArmedNight, armed_at_of, env_paths_of, read_settings
from awayrun.queue.table import Queue, new_queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles

FOLDER = "awayrun-cleaned"


def keep(night: NightOnDisk, force: bool) -> bool:
    """Keep this night unless a later one is kept. With `force` its rows are left out.

    Return whether `--carry-over` will take rows from it.
    """
    files, armed = night.files, night.armed
    armed_at, earlier = armed_at_of(files, armed.env_path), _kept_path(armed.checkout)
    data, kept_at = files.read(night.places.queue), armed_at_of(files, earlier) if earlier else 0
    # A clean that was cut short may have kept more of this night than is left now.
    if kept_at > armed_at or (kept_at == armed_at and not data):
        return False
    data = None if force else data
    queue = Queue.parse(data or new_queue(armed.name).encode(), "queue.md", night.clock.zone)
    for row in queue.rows:
        # A cleaned night takes no answer, so the next one asks again.
        if row.status == "blocked" and row.evidence.startswith(QUESTION):
            queue.set(row.id, status="pending")
    top = f"{night.branches.git_folder}/{FOLDER}"
    folder = f"{top}/away-{armed.name}-run"
    chosen = carried_layer(files.read(armed.env_path) or b"", armed.env_path, os.environ)
    env = {key: given.text for key, given in chosen.items()} | dict.fromkeys(PLACE_KEYS, folder)
    env |= {"STOP_AT": "1h", FILLED_IN: "{}"}  # A night needs a stop time, which is never carried.
    with suppress(OperatorError):
        env["BASE"] = night.base()
    files.remove(top)
    files.write(f"{folder}/queue.md", queue.to_bytes())
    files.write(f"{folder}/decisions.md", files.read(night.places.decisions) or b"")
    files.write(f"{folder}/{ARMED_AT_NAME}", b"")
    os.utime(f"{folder}/{ARMED_AT_NAME}", (armed_at, armed_at))
    files.write(f"{folder}/away.env", render_settings(env).encode())
    others = (path for path in env_paths_of(files, armed.checkout) if path != armed.env_path)
    return bool(data) and all(armed_at_of(files, path) < armed_at for path in others)


def newest_if_cleaned(checkout: str) -> ArmedNight | None:
    """Return the repository's newest night, if that one has been cleaned up."""
    files, path = SystemFiles(), _kept_path(checkout)
    times = [armed_at_of(files, each) for each in env_paths_of(files, checkout)]
    if not path or max(times, default=0) >= armed_at_of(files, path):
        return None
    return ArmedNight(path, read_settings(files, SystemClock(), path, os.environ))


def _kept_path(checkout: str) -> str:
    top = f"{Branches(checkout).git_folder}/{FOLDER}"
    paths = (f"{top}/{name}/away.env" for name in SystemFiles().names(top))
    return next(filter(os.path.exists, paths), "")
