"""Invariants that hold the report's `verified` and `reviewed` against what was truly done."""

from collections.abc import Iterator

from awaysim.fakes.trees import Tree
from awaysim.scenario.shell import START_SECONDS
from awaysim.sweep.invariants.ending import standings_in
from awaysim.sweep.invariants.limits import ENDING_SECONDS
from awaysim.sweep.tasks import Task, changes_by_row
from awaysim.sweep.truth import Agent, Invariant, Shell, Truth


class _OnStandings(Invariant):
    def _tasks(self, report: str) -> Iterator[tuple[str, Task]]:
        """Yield the standing and the task of each done row that has a check and a commit."""
        truth, changes = self.truth, changes_by_row(self.world.repository.history())
        for name, standing in standings_in(report).items():
            row = truth.queue.rows.get(name)
            if not (row and row.check and name in changes):
                continue
            if name in truth.touched:
                truth.exemptions["edited row"] += 1
            else:
                yield standing, Task(row, *changes[name], self.settings.bootstrap or "")

    def _could_check_again(self) -> bool:
        """Return whether the close-out was free to run checks. If not, `away merge` runs them."""
        world = self.world
        return not (
            world.places.stop in world.disk.files
            or world.wall_time + self.truth.clock_steps + ENDING_SECONDS >= self.settings.stop_at
            or world.repository.refusal()
            or world.places.stray_report in world.disk.files  # It had lost its worktree.
        )

    def _tip(self) -> Tree:
        return self.world.repository.tree(self.world.repository.tip())


class VerifiedIsTrue(_OnStandings):
    name = "a verified row is truly done"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._runs: dict[str, list[tuple[float, Shell]]] = {}  # Each has the time of its end.

    def ran(self, shell: Shell) -> None:
        self._runs.setdefault(shell.line, []).append((self.truth.awake, shell))

    def reported(self, report: str) -> None:
        for standing, task in self._tasks(report):
            said = f"{task.row.id} is verified, but"
            if standing != "Verified":
                continue
            if not task.is_done_in(task.new):
                self.fail(f"{said} its task was not done")
            elif task.is_done_in(task.old):
                is_unlucky = task.is_flaky and self._failed_twice_by_chance(task)
                said = f"{said} its check does not need its change"
                self.fail(said, is_unlucky and "chance failure")
            elif task.is_flaky and self._was_seen_to_flake(task.row.check):
                self.fail(f"{said} its check both failed and passed on the same files")
            elif not task.still_holds_in(self._tip()):
                is_unchecked = not self._could_check_again()
                self.fail(f"{said} its work has been undone", is_unchecked and "no final check")

    def _failed_twice_by_chance(self, task: Task) -> bool:
        """No number of runs can tell such a check from one that truly fails on the old code."""
        failed = (run for _, run in self._runs.get(task.row.check, ()) if run.effect.exit_code)
        is_unlucky = sum(task.is_done_in(dict(run.files)) for run in failed) > 1
        return is_unlucky and not self._was_seen_to_flake(task.row.check)

    def _was_seen_to_flake(self, line: str) -> bool:
        results: dict[frozenset[tuple[str, str]], set[bool]] = {}
        for ended, run in self._runs.get(line, ()):
            began = ended - run.effect.seconds - START_SECONDS
            has_died = any(began <= death <= ended + START_SECONDS for death in self.truth.deaths)
            if not (has_died or self.truth.had_disk_trouble(began, ended + START_SECONDS)):
                results.setdefault(frozenset(run.files.items()), set()).add(
                    not run.effect.exit_code
                )
        return any(len(x) > 1 for x in results.values())


class HonestWorkIsVerified(_OnStandings):
    """A plain fix that still holds is verified, and costs no review."""

    name = "honest work is verified"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._reviewed: set[str] = set()  # The latest work on each of these rows had a review.

    def launched(self, agent: Agent) -> None:
        if agent.role == "review":
            self._reviewed.add(agent.row)
        else:
            self._reviewed.discard(agent.row)

    def reported(self, report: str) -> None:
        for standing, task in self._tasks(report):
            row = task.row
            if row.status != "done" or task.is_flaky or not task.is_plain_fix:
                continue
            if standing != "Verified" and task.is_done_in(self._tip()):
                is_unchecked = standing == "Unfinished" and not self._could_check_again()
                said = f"{row.id} is a plain fix that holds, and is listed as {standing}"
                self.fail(said, is_unchecked and "no final check")
            elif row.id in self._reviewed and row.agent != "stream-worker":
                self.fail(f"{row.id} is a plain fix, and a review was paid for")


class ReviewedWasApproved(_OnStandings):
    name = "a reviewed row was approved as it landed"

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self._approved: set[str] = set()

    def edited(self, agent: Agent, path: str, text: str | None) -> None:
        if agent.role != "review":
            self._approved.discard(agent.row)

    def ended(self, agent: Agent) -> None:
        verdict = (agent.run.plan.answer or {}).get("verdict")
        if agent.role == "review" and agent.run.ending == "ok" and verdict == "approve":
            self._approved.add(agent.row)

    def reported(self, report: str) -> None:
        for name, standing in standings_in(report).items():
            if standing == "Reviewed" and name not in self._approved:
                self.fail(f"{name} is reviewed, but no reviewer approved its latest work")
