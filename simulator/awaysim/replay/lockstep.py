"""Runs today's watchdog in step with a journal, until it decides otherwise.

Each start of a watchdog is replayed by itself, from the journal as that watchdog found it. What it
saw is shown at the same point among its decisions, so that no race can fall the other way.
"""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from awayrun.core.config.places import Places
from awayrun.core.journal.events import Event
from awayrun.core.journal.ledger import Ledger
from awayrun.ports.bundle import Ports
from awayrun.ports.processes import Child
from awayrun.watchdog.night import run_night
from awaysim.fakes.clock import MemoryClock
from awaysim.fakes.files import MemoryFiles
from awaysim.fakes.locks import MemoryLocks
from awaysim.fakes.machine import Killed, Life, Machine, Process, Witness
from awaysim.fakes.notifier import MemoryNotifier
from awaysim.fakes.processes import PROGRAM_FOLDER, MemoryProcesses
from awaysim.replay.children import Children
from awaysim.replay.cues import DECISION, cues_of, lives_in
from awaysim.replay.decisions import (
    COMPARED,
    TOLERANCE_SECONDS,
    Difference,
    differing_fields,
    is_slight,
)
from awaysim.replay.recording import Recording, settings_in
from awaysim.replay.surroundings import CIRCUIT_PATH, Surroundings
from awaysim.replay.workspace import RecordedWorkspace

# A real wait returns this much after its time, at most.
LATENESS_SECONDS = 2.0
SHORTEST_WAIT_SECONDS = 0.01
# Every lane is made by a process, so that making it can take the time that it took.
STAND_INS: dict[str, Any] = {"claude": "claude", "bootstrap": "bootstrap", "prompt_template": ""}


class Comparison(NamedTuple):
    agreed: int  # Decisions before the first difference.
    difference: Difference | None
    today: Ledger  # As far as the replay went.


def compare(recording: Recording, changes: Mapping[str, Any]) -> Comparison:
    """`changes` are fields of Settings."""
    agreed, today = 0, Ledger()
    for earlier, life in lives_in(recording.events):
        playback = Playback(recording, earlier, life, changes)
        playback.run()
        agreed += playback.agreed
        if playback.difference or len(earlier) + len(life) == len(recording.events):
            for event in (*earlier, *playback.made):
                today.apply(event)
            return Comparison(agreed, playback.difference, today)
    raise AssertionError("a recording starts with a watchdog")


class Playback:
    """One watchdog's life. It is that watchdog's Waiter too."""

    def __init__(
        self,
        recording: Recording,
        earlier: Sequence[Event],
        life: Sequence[Event],
        changes: Mapping[str, Any],
    ) -> None:
        self.made: list[Event] = []
        self.agreed = 0
        self.difference: Difference | None = None
        self._settings = settings = settings_in(life[0])._replace(**{**changes, **STAND_INS})
        self._cues = deque(cues := cues_of(life))
        self._last_agreed: Event = life[0]
        places = Places(settings)
        machine = Machine(cues[0].at, recording.zone, self._start_shell, Witness())
        machine.programs[f"{PROGRAM_FOLDER}/{settings.claude}"] = self._start_agent
        self._agenda, self._life = machine.agenda, Life(machine)
        self._workspace = RecordedWorkspace(settings, life[0], machine.disk, self._upcoming)
        self._children = Children(machine, places, recording.outputs, life, cues)
        self._world = Surroundings(self._life, places, self._workspace, self._children)
        self._world.lay_out(earlier, life)
        for folder in (settings.worktree, settings.scratch):
            machine.disk.make_folder(folder)
        machine.disk.on_append[places.journal] = self._on_event

    def run(self) -> None:
        life = self._life
        machine = MemoryClock(life), MemoryFiles(life), MemoryLocks(life), MemoryProcesses(life)
        ports = Ports(*machine, self, self._workspace, MemoryNotifier(life), CIRCUIT_PATH)
        with suppress(Killed):
            self._catch_up()
            run_night(self._settings, ports)
            self._differ(None)

    @property
    def shutting_down(self) -> bool:
        return self._life.shutting_down

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        self._life.operate()
        if not all(child.is_running() for child in children):
            return
        at, what, value = self._cues[0]
        end = self._agenda.now + max(seconds, SHORTEST_WAIT_SECONDS)
        if what == DECISION and is_slight(value):
            self._take_cue()
        elif what == DECISION and end > at + TOLERANCE_SECONDS:
            self._differ(None)
        elif (silence := self._children.next_silence()) < min(end, at):
            self._pass_to(silence)
        elif what == DECISION or end < at - LATENESS_SECONDS:
            self._pass_to(end)
        else:
            self._take_cue()
        self._catch_up()

    def _on_event(self, line: bytes) -> None:
        event = json.loads(line)
        self.made.append(event)
        if event["event"] not in COMPARED:
            return
        if is_slight(event) or not self._meets(event):
            is_repeated = event["event"] == "waiting" and self._is_as(self._last_agreed, event)
            if not (is_slight(event) or is_repeated):
                self._differ(event)
            return
        self.agreed += 1
        self._last_agreed = event
        self._world.take_in(event)
        if event["event"] == "ended":
            self._children.forget(event["iteration"])
        if event["event"] != "launched":  # What follows may need its process.
            self._catch_up()

    def _meets(self, event: Event) -> bool:
        """If the next recorded decision is this one and is due, go on past it."""
        latest = self._agenda.now + TOLERANCE_SECONDS
        for count, (at, what, value) in enumerate(self._cues, 1):
            if what in ("woke", "clock") and at > latest:
                break
            if what == DECISION and self._is_as(value, event):
                for _ in range(count):
                    self._take_cue()
                return True
            if what == DECISION and not is_slight(value):
                break
        return False

    @staticmethod
    def _is_as(recorded: Event, event: Event) -> bool:
        return not differing_fields(recorded, event)

    def _catch_up(self) -> None:
        """Show all that the recorded watchdog saw before it next waited or decided."""
        while True:
            at, what, value = self._cues[0]
            if what == "woke" or (what == "clock" and self._cues[1].what == "woke"):
                return
            if what == DECISION:
                break
            self._take_cue()
        if value["event"] not in ("launched", "ended"):  # Git comes between their cause and them.
            self._pass_to(at)
        self._children.bring_about(value)

    def _take_cue(self) -> None:
        at, what, value = self._cues.popleft()
        self._pass_to(at)
        if what != DECISION:
            self._world.show(what, value)
        if not self._cues:
            self.agreed += not is_slight(value)
            self._end()

    def _upcoming(self) -> Event:
        at, what, value = self._cues[0]
        if what != DECISION:
            return {}
        self._pass_to(at)
        return dict(value)

    def _pass_to(self, at: float) -> None:
        if at > self._agenda.now:
            self._agenda.step(at)
            self._world.keep_up()

    def _start_agent(self, process: Process) -> None:
        self._children.start_agent(self._last_agreed["iteration"], process)
        self._catch_up()

    def _start_shell(self, process: Process) -> None:
        self._children.start_shell(process)
        self._catch_up()

    def _differ(self, today: Event | None) -> NoReturn:
        decisions = [cue.value for cue in self._cues if cue.what == DECISION]
        if weighty := [event for event in decisions if not is_slight(event)]:
            self.difference = Difference(weighty[0], today)
        self._end()

    def _end(self) -> NoReturn:
        self._life.end()
        raise Killed
