"""Recording a simulated night, and replaying it."""

import json

from awaysim.cli.main import main
from awaysim.fakes.machine import Life
from awaysim.fakes.ports import MemoryFiles
from awaysim.memory.runner import simulate
from awaysim.replay.recording import read_journal
from support.repos import write
from support.scenarios import scenario_of


def recording_of(scenario):
    """None if no watchdog got as far as its journal."""
    world = simulate(scenario)
    if world.places.journal not in world.disk.files:
        return None
    return read_journal(MemoryFiles(Life(world.machine, is_watchdog=False)), world.settings.scratch)


def save_night(text, folder):
    world = simulate(scenario_of(text))
    write(folder, world.disk.texts_under(world.settings.scratch))
    return folder


def replay(capsys, *words):
    """The exit status, and all that was printed, on one line."""
    status = main(["replay", *map(str, words)])
    return status, " ".join("".join(capsys.readouterr()).split())


def replay_json(capsys, *words):
    status = main(["replay", "--json", *map(str, words)])
    return status, json.loads(capsys.readouterr().out)


def change(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
