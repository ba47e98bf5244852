"""What a stub process knows: the state that it shares with the others, and the night it serves."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from typing import NamedTuple

from awayrun.config.settings import Places, Settings
from awayrun.errors import OperatorError
from awayrun.night.journal import read_state
from awayrun.night.state import settings_of
from awayrun.queue.row import Row
from awayrun.queue.table import Queue
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.processes.marks import MARKERS_VARIABLE, markers_in
from awaysim.claude.run import Action, Spend
from awaysim.claude.script import FakeClaude, Launch
from awaysim.scenario.queue_text import next_claimable, sound_queue
from awaysim.scenario.shell import parse

STATE_VARIABLE = "AWAYSIM_STATE"
files = SystemFiles()


class Start(NamedTuple):
    """One process of claude."""

    at: float  # This is wall time.
    launch: Launch
    row: Row | None
    arguments: str
    pid: int
    cwd: str


class State:
    def __init__(self, claude: FakeClaude) -> None:
        self.claude = claude
        self.spend_usd = self.billed_usd = 0.0

    def count_spend(self, actions: list[Action]) -> list[Action]:
        for action in actions:
            if isinstance(action, Spend):
                self.spend_usd += action.usd
                self.billed_usd += action.usd * action.billed
        return actions


class SharedState:
    """The fake claude's sessions and account, in a folder that all its processes share.

    A kernel lock and whole-file writes keep the state whole, whichever process is killed and when.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._files = SystemFiles()
        self._state = f"{folder}/state.pickle"

    def exist(self) -> bool:
        return self._files.modified_at(self._state) is not None

    def begin(self, claude: FakeClaude) -> None:
        """Write the first state, unless another process has already done so."""
        with SystemLocks().exclusive(f"{self._state}.lock"):
            if not self.exist():
                self._files.write(self._state, pickle.dumps(State(claude)))

    def read(self) -> State:
        state: State = pickle.loads(self._files.read(self._state) or b"")
        return state

    @contextmanager
    def edit(self) -> Iterator[State]:
        with SystemLocks().exclusive(f"{self._state}.lock"):
            yield (state := self.read())
            self._files.write(self._state, pickle.dumps(state))

    def note(self, start: Start) -> None:
        self._files.write(f"{self.folder}/starts/{start.launch.tag}.pickle", pickle.dumps(start))

    def start(self, tag: str) -> Start:
        start: Start = pickle.loads(self._files.read(f"{self.folder}/starts/{tag}.pickle") or b"")
        return start

    def starts(self) -> list[Start]:
        names = self._files.names(f"{self.folder}/starts")
        tags = [name.removesuffix(".pickle") for name in names if name.endswith(".pickle")]
        return [self.start(tag) for tag in sorted(tags, key=lambda tag: (len(tag), tag))]


class CallingNight:
    def __init__(self) -> None:
        markers = markers_in(os.environ.get(MARKERS_VARIABLE, ""))
        scratch = markers[-1].rsplit("#", 2)[0] if markers else ""
        self._state = read_state(files, Places(Settings("", "", scratch, 0)).journal)
        if not self._state.settings:
            raise OperatorError("a scenario is played only under `away watchdog`")
        self.settings = settings_of(self._state)
        self.places = Places(self.settings)
        self.zone: tzinfo = SystemClock().zone

    def start(self, launch: Launch, arguments: Sequence[str], now: float) -> Start:
        row = self._row(launch, now)
        try:
            parse(row.check if row and row.check else "true")
        except ValueError:
            # This is a user's own check, and there is no telling which edits would satisfy it.
            row = row and row._replace(check="")
        return Start(now, launch, row, " ".join(arguments), os.getpid(), os.getcwd())

    def _row(self, launch: Launch, now: float) -> Row | None:
        if launch.role == "orchestrate":
            return next_claimable(
                read_queue(self.places, self.zone), now, self.settings.max_attempts, launch.model
            )
        record = self._state.rows.get(launch.subject)
        return record.queued if record else None


def read_queue(places: Places, zone: tzinfo) -> Queue | None:
    return sound_queue(files.read(places.queue) or b"", zone)


def try_edit_queue(places: Places, change: Callable[[bytes], bytes]) -> bool:
    """Change the queue, unless it is broken. Return False if it is locked."""
    if not files.make_folder(places.queue_lock):
        return False
    try:
        with suppress(OperatorError):
            files.write(places.queue, change(files.read(places.queue) or b""))
    finally:
        files.remove(places.queue_lock)
    return True
