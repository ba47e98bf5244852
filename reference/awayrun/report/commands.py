"""Commands to paste. They name their night, so that they stay right after the next is armed."""

from typing import NamedTuple

from awayrun.core.claude.answers import NewRow
from awayrun.core.config.places import Places
from awayrun.core.text.shell import quote
from awayrun.report.entries import FINISHED, Entry
from awayrun.report.wording import plain
from awayrun.stores.nights import WORKTREES_SUFFIX, ArmedNight

SHORT_COMMIT_CHARS = 10
CARRY_OVER = "away arm --carry-over --stop-at 8h"


class Command(NamedTuple):
    label: str
    line: str


def quoted(word: str) -> str:
    return quote(word if word.isprintable() else plain(word))


def is_findable(night: ArmedNight) -> bool:
    """It lies where arming puts a night, as one with an `away.env` made by hand may not."""
    return night.settings.scratch.endswith(f"{WORKTREES_SUFFIX}/away-{night.name}-run")


class Commands:
    def __init__(self, night: ArmedNight, is_over: bool) -> None:
        settings = night.settings
        self._worktree, self._places, self._is_over = settings.worktree, Places(settings), is_over
        self._date = f" --date {quoted(night.name)}" if is_findable(night) else ""
        self.merge = Command("Merge", f"away merge{self._date}")
        self.clean = Command("Tidy up", f"away clean{self._date}")
        self.watchdog = Command("Start it now", night.watchdog_command)
        self.read_queue = Command("See why", f"away queue {quoted(self._places.queue)}")

    def answer(self, row_id: str) -> Command:
        return Command("Answer", self._on_row("answer", row_id, ' "…"'))

    def go_on(self, entry: Entry) -> Command:
        """Return what a parked row needs: an answer, or another night with what it lacked."""
        if not entry.missing:
            return self.answer(entry.row.id)
        label = "Arm again" if entry.missing.option else "Then arm again"
        return Command(label, f"{CARRY_OVER} {plain(entry.missing.option)}".strip())

    def drop(self, row_id: str) -> Command:
        return Command("Undo", self._on_row("drop", row_id))

    def add(self, row: NewRow) -> Command:
        check = f" --check={quoted(row.check)}" if row.check else ""
        return Command("Queue it", f"away add{check} -- {quoted(row.item)}")

    def show(self, entry: Entry) -> Command:
        commits = " ".join(commit[:SHORT_COMMIT_CHARS] for commit in entry.commits)
        return Command("See it", f"git show {commits}")

    def for_row(self, entry: Entry) -> list[Command]:
        row, found = entry.row, []
        if entry.standing == "blocked" or (entry.standing, row.status) == ("unfinished", "blocked"):
            found.append(self.go_on(entry))
        if entry.commits:
            found.append(self.show(entry))
            if entry.standing in FINISHED:
                found.append(self.drop(row.id))
        elif kept := entry.kept:
            found.append(Command("See the kept work", f"git show {quoted(kept)}"))
            found.append(Command("Fetch it", f"git cherry-pick --no-commit {quoted(kept)}"))
        return found

    def resume(self, entry: Entry) -> list[Command]:
        """None while the night goes on, since another agent may have the lane."""
        for launch in reversed(entry.launches if self._is_over else ()):
            if launch.role != "review" and launch.has_session:
                folder = self._places.lane(launch.lane) if launch.lane else self._worktree
                line = f"cd {quoted(folder)} && claude --resume {quoted(launch.session)}"
                return [Command("Resume its session", line)]
        return []

    def _on_row(self, verb: str, row_id: str, rest: str = "") -> str:
        if row_id.startswith("-"):
            return f"away {verb}{self._date} -- {quoted(row_id)}{rest}"
        return f"away {verb} {quoted(row_id)}{rest}{self._date}"
