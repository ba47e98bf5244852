"""The fake claude's sessions and account, in a folder that all its processes share."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from awayrun.core.queue.row import Row
from awayrun.system.files import SystemFiles, SystemLocks
from awaysim.claude.actions import Action, Spend
from awaysim.claude.launch import Launch
from awaysim.claude.script import FakeClaude

BOOKS_VARIABLE = "AWAYSIM_BOOKS"


class Start(NamedTuple):
    """One process of claude."""

    at: float  # Wall time.
    launch: Launch
    row: Row | None
    arguments: str
    pid: int
    cwd: str


class State:
    def __init__(self, claude: FakeClaude) -> None:
        self.claude = claude
        self.spend_usd = self.billed_usd = 0.0

    def book(self, actions: list[Action]) -> list[Action]:
        for action in actions:
            if isinstance(action, Spend):
                self.spend_usd += action.usd
                self.billed_usd += action.usd * action.billed
        return actions


class Books:
    """A kernel lock and whole-file writes keep them sound, whoever is killed and when."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._files = SystemFiles()
        self._state = f"{folder}/state.pickle"

    def exist(self) -> bool:
        return self._files.modified_at(self._state) is not None

    def begin(self, claude: FakeClaude) -> None:
        """Of two lanes that start together, the first decides."""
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
