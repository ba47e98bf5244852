"""Who plays claude in a real night."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from awayrun.errors import OperatorError
from awaysim.real.stage import Stage
from awaysim.scenario.model import Scenario
from awaysim.scenario.shell import parse
from awaysim.stub.books import Books
from awaysim.stub.main import SCENARIO_VARIABLE

STUB = "awaysim-claude"
DISK_FAULTS = ("fill_disk", "refuse_replace", "tear_append", "crash_before_rename")


class Cast(Protocol):
    def obstacle(self, scenario: Scenario) -> str:
        """Why the scenario cannot be played this way; empty if it can."""

    def adapted(self, scenario: Scenario) -> Scenario: ...

    def playing(
        self, stage: Stage, books: Books, conductor_port: int
    ) -> AbstractContextManager[dict[str, str]]:
        """Puts a program at `stage.claude`, and gives the variables that it needs."""


class Stub:
    def obstacle(self, scenario: Scenario) -> str:
        if scenario.jobs:
            return "scheduled jobs run only in memory"
        for event in scenario.events:
            if event.do in DISK_FAULTS:
                return f"{event.do} needs the in-memory disk"
            if event.operation is not None:
                return "port calls are counted only in memory"
        rows = [*scenario.queue, *(event.row for event in scenario.events if event.row)]
        lines = [row.check for row in rows] + [
            scenario.settings.get(k) for k in ("SUITE", "BOOTSTRAP")
        ]
        if any(part.verb == "sleep" for line in lines if line for part in parse(line)):
            return "a command that sleeps would do so in real time"
        return ""

    def adapted(self, scenario: Scenario) -> Scenario:
        return scenario

    @contextmanager
    def playing(self, stage: Stage, books: Books, conductor_port: int) -> Iterator[dict[str, str]]:
        user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
        folders = [sysconfig.get_path("scripts"), user_scripts, *os.get_exec_path()]
        if not (program := shutil.which(STUB, path=os.pathsep.join(folders))):
            raise OperatorError(f"{STUB} is not installed; install awayrun again")
        shutil.copy(program, stage.claude)
        # The books hold the scenario already, so the stub only needs to know that there is one.
        yield {SCENARIO_VARIABLE: books.folder}
