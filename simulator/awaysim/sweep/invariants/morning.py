"""How a night ends."""

import re

from awayrun.ports.workspace import Candidate
from awaysim.scenario.model import Event
from awaysim.sweep.books import Books
from awaysim.sweep.invariants.account import SLACK_USD
from awaysim.sweep.news import Invariant, Shell

_LISTED = re.compile(r"^(?:#{2,3} ([^(\n]+?)(?: \(\d+\))?$|- \*\*(.+?)\*\*)", re.MULTILINE)
_COST = re.compile(r"Cost: [^$]*\$([\d,]+\.\d+)")
FINISHED = ("Verified", "Unverified", "No-op", "Checkpoint")
LEFT = ("Blocked", "Unfinished", "Untouched", "Answered", "Dropped", "Withdrawn", "Done otherwise")


class NoCrash(Invariant):
    name = "the watchdog neither raises nor spins"

    def finished(self) -> None:
        for problem in self.world.problems:
            self.fail(problem)


class TrueReport(Invariant):
    name = "every night ends with a true report"

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self.verified = 0  # Rows that the last report rightly calls so.
        self._landed: set[str] = set()
        self._passed: set[str] = set()
        self._launches_reported = -1
        self._stop_was_removed = False  # By the operator, since the last report.

    def landed(self, row_id: str, candidate: Candidate) -> None:
        self._landed.add(row_id)

    def passed(self, shell: Shell) -> None:
        self._passed.add(shell.line)

    def happened(self, event: Event) -> None:
        self._stop_was_removed |= event.do == "edit_scratch" and "STOP" in event.files

    def reported(self, report: str) -> None:
        books, world = self.books, self.world
        self._stop_was_removed = False
        self._launches_reported = len(books.spending)
        standings, heading = {}, ""
        for title, name in _LISTED.findall(report):
            heading = title or heading
            if name and heading in (*FINISHED, *LEFT, "In progress"):
                standings[name.replace("\\", "")] = heading
        self.verified = sum(standing == "Verified" for standing in standings.values())
        if books.queue.is_sound and world.places.queue in world.disk.files:
            for name in books.queue.rows.keys() - books.touched:
                self._judge_row(name, standings.get(name, ""))
        found = _COST.search(report)
        said = float(found[1].replace(",", "")) if found else 0
        if abs(said - books.spent_usd) > books.unsure_usd + SLACK_USD:
            self.fail(f"it gives the cost as ${said:.2f}, which was ${books.spent_usd:.2f}")

    def finished(self) -> None:
        world = self.world
        never_began = world.exit_status == 1 and world.places.journal not in world.disk.files
        if never_began or world.problems or self.books.has_disk_trouble:
            return
        if self._launches_reported != len(self.books.spending):
            is_refused = world.exit_status == 1 and not self.books.spending
            if not is_refused:
                self.fail("no report was written after the last run")
        elif not (
            world.places.stop in world.disk.files
            or self._stop_was_removed
            or world.exit_status == 1
        ):
            self.fail("the night has ended without STOP")

    def _judge_row(self, name: str, standing: str) -> None:
        row, has_landed = self.books.queue.rows[name], name in self._landed
        if not standing:
            self.fail(f"it leaves out {name}")
        elif has_landed and standing != ("Verified" if row.check else "Unverified"):
            self.fail(f"it lists {name}, which has landed, as {standing}")
        elif standing == "Verified" and not (
            row.check in self._passed and (has_landed or self.world.scenario.self_claiming)
        ):
            self.fail(f"it lists {name} as verified, which has not passed and landed")
        elif standing == "In progress" or (standing == "Untouched" and row.status == "done"):
            self.fail(f"it lists {name}, which is {row.status}, as {standing}")
        elif standing == "Untouched" and self._has_worked_on(name):
            self.fail(f"it lists {name} as untouched, though an agent worked on it")

    def _has_worked_on(self, name: str) -> bool:
        agent = self.books.last_agent.get(name)
        return bool(agent and agent.role != "orchestrate")
