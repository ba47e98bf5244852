"""Carries out one run of a scenario's claude in this process."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from awayrun.git.command import Git
from awayrun.ports import Force
from awaysim.claude.run import Action, Commit, Edit, Exit, MarkRow, Orphan, Print, Record, Run
from awaysim.claude.script import FakeClaude, read_launch
from awaysim.codex import script as codex_script
from awaysim.codex.run import CodexRun
from awaysim.codex.stream import quota_answer
from awaysim.scenario.queue_text import LOCK_RETRY_SECONDS, with_marks
from awaysim.scenario.setup import Calendar
from awaysim.stub.state import STATE_VARIABLE, CallingNight, SharedState, files, try_edit_queue
from awaysim.stub.timing import DryRunTime, night_time

FORCES: dict[str, Force] = {"SIGINT": "interrupt", "SIGBREAK": "interrupt", "SIGTERM": "terminate"}
ORPHAN_SECONDS = 600  # An orphan exits after this long if nobody ends it.


class StubProcess:
    def __init__(self, scenario_path: str, argv: Sequence[str]) -> None:
        self._signals: list[Force] = []
        for name, force in FORCES.items():
            if number := getattr(signal, name, None):
                signal.signal(number, partial(self._on_signal, force))
        self._time = night_time()
        self._night = CallingNight()
        folder = os.environ.get(STATE_VARIABLE) or f"{self._night.settings.scratch}/awaysim"
        self._shared = SharedState(folder)
        if not self._shared.exist():
            self._shared.begin(_compile(scenario_path, self._time.true))
        launch = (codex_script.read_launch if argv[1] == "exec" else read_launch)(argv, os.environ)
        if isinstance(self._time, DryRunTime):
            # Retries are turned off, because no time would pass between them.
            launch = launch._replace(retries=False)
        self._start = self._night.start(launch, argv, self._time.wall)
        self._edited: list[str] = []

    def run(self) -> int:
        shared, time = self._shared, self._time
        shared.note(self._start)
        with shared.edit() as state:
            launch = self._start.launch
            run = (CodexRun if launch.account else Run)(state.claude, launch, self._start.row)
            actions = run.start(state.claude)
        left = run.delay
        while (code := self._perform(actions)) is None:
            left = time.pause(left, lambda: self._signals)
            with shared.edit() as state:
                if self._signals:
                    actions = run.signal(state.claude, self._signals.pop(0))
                elif left:
                    actions = []
                else:
                    actions = state.count_spend(run.advance(state.claude, time.true))
                    left = run.delay
        if code < 0 and sys.platform != "win32":
            os.kill(os.getpid(), -code)
        return 128 - code if code < 0 else code  # A shell reports a signal this way.

    def _on_signal(self, force: Force, *_frame: object) -> None:
        self._signals.append(force)

    def _perform(self, actions: list[Action]) -> int | None:
        for action in actions:
            if isinstance(action, Print):
                stream = sys.stderr.buffer if action.to_stderr else sys.stdout.buffer
                stream.write(action.data)
                stream.flush()
            elif isinstance(action, Record):
                files.append(f"{Path.home()}/{action.path}", action.data)
            elif isinstance(action, Edit):
                self._edit(action)
            elif isinstance(action, Orphan):
                _leave_orphan()
            elif isinstance(action, Commit):
                self._commit(action.message)
            elif isinstance(action, MarkRow):
                self._mark(action)
            elif isinstance(action, Exit):
                return action.code
        return None

    def _edit(self, edit: Edit) -> None:
        if os.path.isdir(self._start.cwd):
            apply_edit(self._start.cwd, edit)
            self._edited.append(edit.path)

    def _commit(self, message: str) -> None:
        git = Git(self._start.cwd)
        paths = [path for path in self._edited if not git.attempt("add", "--", path).code]
        if paths:
            git.attempt("commit", "--message", message, "--", *paths)

    def _mark(self, mark: MarkRow) -> None:
        night = self._night
        lease_until = mark.leased * (self._time.wall + night.settings.lease_min * 60)
        while not self._signals and not try_edit_queue(
            night.places,
            lambda data: with_marks(data, mark.row_id, mark.cells, lease_until, night.zone),
        ):
            self._time.pause(LOCK_RETRY_SECONDS, lambda: self._signals)


def codex_quota() -> str:
    """Return the app server's answer, which is empty unless a scenario's night is under way."""
    shared = SharedState(os.environ.get(STATE_VARIABLE, ""))
    if not (shared.folder and shared.exist()):
        return ""
    service = shared.read().claude.services["codex"]
    return quota_answer(service.running_windows(night_time().true), service.account.overage)


def apply_edit(folder: str, edit: Edit) -> None:
    path = Path(folder, edit.path)
    if edit.text is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab" if edit.append else "wb") as file:
        file.write(edit.text.encode())


def _leave_orphan() -> None:
    subprocess.Popen(
        [sys.executable, "-S", "-c", f"import time; time.sleep({ORPHAN_SECONDS})"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _compile(scenario_path: str, now: float) -> FakeClaude:
    """Load the scenario, with times that count from now. Only a night's first launch does this."""
    from awaysim.scenario.load import load

    scenario = load(scenario_path)
    calendar = Calendar.of(scenario)._replace(start=now)
    return FakeClaude(scenario, calendar.zone, calendar.moment)
