"""The simulated machine, kept as the recorded watchdog saw the real one."""

import json
from collections.abc import Sequence
from typing import Any

from awayrun.core.config.places import Places
from awayrun.core.config.project import Project
from awayrun.core.journal.events import Event
from awayrun.core.queue.row import Row
from awayrun.core.queue.table import Queue
from awayrun.core.text.times import write_stamp
from awaysim.fakes.disk import USUAL_FREE_BYTES
from awaysim.fakes.machine import Life
from awaysim.replay.children import Children
from awaysim.replay.recording import rows_after
from awaysim.replay.workspace import ANSWERS, RecordedWorkspace
from awaysim.scenario.model import QueueRow, Scenario
from awaysim.scenario.queue_text import given_cells, queue_text
from awaysim.scenario.setup import SELF_CLAIMING_TEMPLATE

CIRCUIT_PATH = "/circuit.json"
# Too little for the watchdog to go on, while the writes that it made still succeed.
FULL_DISK_FREE_BYTES = 1


class Surroundings:
    """Each kind of sighting is the method of that name, with an underscore before it."""

    def __init__(
        self, life: Life, places: Places, workspace: RecordedWorkspace, children: Children
    ) -> None:
        self._life = life
        self._disk, self._zone = life.machine.disk, life.machine.zone
        self._places = places
        self._workspace = workspace
        self._children = children
        self._hidden_queue: bytes | None = None
        self._is_locked = False

    def lay_out(self, earlier: Sequence[Event], life: Sequence[Event]) -> None:
        """What this watchdog found in its scratch folder."""
        disk, places = self._disk, self._places
        adopted = {event["iteration"] for event in life if event["event"] == "adopted"}
        over = {event["iteration"] for event in earlier if event["event"] == "ended"}
        identities = {}
        for event in earlier:
            self.take_in(event)
            if event["event"] == "launched" and (number := event["iteration"]) not in over:
                identities[number] = self._children.inherit(number, number in adopted)
            elif event["event"] == "spawned":
                event = event | {"identity": identities.get(event["iteration"], "")}
            disk.append(places.journal, f"{json.dumps(event)}\n".encode())
        for event in life:
            if event["event"] == "inherited":
                disk.write(places.iteration(event["iteration"], "err"), b"")
                costs = "".join(f"{at} {usd:f}\n" for at, usd in event["spending"])
                disk.write(places.costs, costs.encode())

    def take_in(self, event: Event) -> None:
        if "cells" in event:
            self._children.expects[event["row"]] = event["cells"].get("expect", "")

    def show(self, what: str, value: Any) -> None:
        if what in ANSWERS:
            self._workspace.answers[what].append(value)
        elif change := getattr(self, f"_{what}", None):
            change(value)

    def keep_up(self) -> None:
        """Time has passed."""
        self._children.show_life()
        if self._is_locked:
            self._queue_locked(True)  # Or it would go stale.

    def _clock(self, seconds: float) -> None:
        self._life.machine.agenda.step_clock(seconds)

    def _start(self, start: dict[str, Any]) -> None:
        agenda = self._life.machine.agenda
        agenda.origin = agenda.now - start["elapsed"]  # An adopted run's lease counts on it.
        if start["self_claiming"]:
            self._disk.write(self._places.entry_prompt, SELF_CLAIMING_TEMPLATE.encode())
        commands = "".join(f"{command}\n" for command in start["test_commands"])
        profile = f"## Away run\n\nTest commands:\n\n~~~~~~\n{commands}~~~~~~\n"
        self._disk.write(f"{self._workspace.main_checkout}/{Project().profile}", profile.encode())
        for lane in start["lanes"]:
            self._workspace.seal_lane(lane)

    def _queue(self, news: dict[str, Any]) -> None:
        path = self._places.queue
        data = self._disk.files.get(path)
        rows = rows_after(Queue.parse(bytes(data), path, self._zone).rows if data else (), news)
        frame = Scenario(why="", gates="none" if news["gates_none"] else "on")
        text = queue_text(frame, [self._cells(row) for row in rows])
        self._disk.write(path, text.encode(errors="replace"))

    def _cells(self, row: Row) -> dict[str, str]:
        values: dict[str, Any] = row._asdict() | {
            "attempts": str(row.attempts),
            "lease_until": write_stamp(row.lease_until, self._zone) if row.lease_until else "",
        }
        del values["line"]
        return given_cells(QueueRow(**values))

    def _queue_broken(self, is_broken: bool) -> None:
        if is_broken:
            self._hidden_queue = self._disk.read(self._places.queue)
            self._disk.remove(self._places.queue)
        elif self._hidden_queue:
            self._disk.write(self._places.queue, self._hidden_queue)

    def _queue_locked(self, is_locked: bool) -> None:
        self._is_locked = is_locked
        self._disk.remove(self._places.queue_lock)
        if is_locked:
            self._disk.write(f"{self._places.queue_lock}/owner", b"someone else")

    def _breaker(self, state: dict[str, Any]) -> None:
        self._disk.write(CIRCUIT_PATH, json.dumps(state).encode())

    def _stop(self, is_there: bool) -> None:
        if is_there:
            self._disk.write(self._places.stop, b"")
        else:
            self._disk.remove(self._places.stop)

    def _halt(self, cause: str) -> None:
        # The hard stop is for today's code to notice.
        self._life.shutting_down |= cause == "shutdown"
        if cause == "operator":
            self._disk.write(self._places.stop_now, b"")

    def _refusal(self, why: str) -> None:
        self._workspace.refused = why

    def _lane_damaged(self, lane: int) -> None:
        self._workspace.damaged.add(lane)

    def _disk_full(self, is_full: bool) -> None:
        self._disk.free_bytes = FULL_DISK_FREE_BYTES if is_full else USUAL_FREE_BYTES

    def _output(self, news: tuple[int, int]) -> None:
        self._children.print_through(*news)
