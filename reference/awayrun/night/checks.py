"""Runs shell commands in lanes: the set-up that makes a lane, the suite, and the rows' checks.

A lane is made at the night's first commit, where its set-up may use the network. Every later
command may run an agent's code, so under the sandbox it is confined, and it is journalled as a
`Checked` event. The set-up runs again for a commit that changes a manifest.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from awayrun.errors import WorkspaceError
from awayrun.night.events import JUDGING, Checked, LaneReady, Purpose
from awayrun.night.proofs import TRIES, RunCheck
from awayrun.night.queue_sync import QueueSync
from awayrun.night.runaway import RunawayWatch
from awayrun.night.runtime import Runtime, Task, Wake
from awayrun.night.state import RowState
from awayrun.night.verdict import failure_of, outside_scope
from awayrun.outcomes import Missing
from awayrun.ports import Candidate, Command
from awayrun.project.detection import is_within
from awayrun.project.diagnosis import MAX_OUTPUT_BYTES, Failure, find_missing, plain_output
from awayrun.project.hooks import CANNOT_RUN, hook_command
from awayrun.project.plan import SetupPlan, Step
from awayrun.project.runners import headline
from awayrun.project.test_runs import TestJudge, TestRun
from awayrun.queue.row import goal_of
from awayrun.text.connections import refused_connections
from awayrun.text.secrets import LONGEST_SECRET_BYTES

OUTPUT_TAIL_BYTES = 4000
CHUNK_BYTES = 1 << 20
MAX_DIFF_BYTES = 2 << 20
SETUP_TRIES = 2
# A lane that could not be made is tried again after each of these pauses.
RETRY_SECONDS = (2, 10)


class Checker:
    def __init__(
        self, runtime: Runtime, plan: SetupPlan, queue: QueueSync, is_sandboxed: bool
    ) -> None:
        self._runtime, self._state, self._workspace = runtime, runtime.state, runtime.workspace
        self._plan, self._queue, self._is_sandboxed = plan, queue, is_sandboxed
        self._tests = TestJudge(
            lambda path: self._workspace.read_file(self._state.base, path), runtime.files
        )

    @property
    def green_suite(self) -> str:
        """Return the suite if rows are held to it, which they are if it passed at the start."""
        baseline = self._state.baseline
        return self._plan.suite if baseline and baseline.passed else ""

    def run(self, lane: int, check: RunCheck, commit: str, row: str = "") -> Task[Checked | None]:
        """Put a commit in the lane, run a check on it, and journal the result.

        If the lane had to be set up again first and that failed, the result is the set-up's. It is
        None if the night cut the command short, or the row lost its place in the merge queue.
        """
        path = self._workspace.lane_path(lane)
        self._workspace.check_out(lane, commit)
        if not self.is_set_up_for(lane, commit):
            judged = row if check.purpose in JUDGING and not check.commit else ""
            setup = yield from self._set_up_again(lane, commit, judged)
            if not setup or not setup.passed or check.purpose == "set-up":
                return setup
        if check.purpose == "hook":
            steps = [Step(hook_command(self._workspace.copy_hooks(lane), check.command), path)]
        else:
            steps = [Step(self._tests.prepare(check.command, path), path)]
        return (yield from self._run_and_journal(lane, check, steps, commit, row))

    def run_until_passed(
        self, lane: int, check: RunCheck, commit: str, row: str = "", tries: int = TRIES
    ) -> Task[Checked | None]:
        """Run a check, and repeat it if it fails, in case it is flaky. Return the last result."""
        for _ in range(tries):
            result = yield from self.run(lane, check, commit, row)
            if not result or result.passed or result.missing or result.purpose == "set-up":
                break
        return result

    def run_baseline(self, lane: int) -> Task[None]:
        base = self._state.base
        commit = base if self.is_set_up_for(lane, base) else self._workspace.tip()
        yield from self.run_until_passed(lane, RunCheck("baseline suite", self._plan.suite), commit)

    # Lanes and their set-up

    def is_set_up_for(self, lane: int, commit: str) -> bool:
        """Return whether the lane's set-up ran on the same manifests as this commit has."""
        if not self._plan.watches_manifests:
            return True
        if done_for := self._state.set_up_for.get(lane, self._state.base):
            with suppress(WorkspaceError):  # Git may have pruned a commit that never landed.
                changes = self._workspace.changes(done_for, commit)
                return not self._plan.has_manifest(path for _, path in changes)
        return False

    def is_lane_ready(self, lane: int) -> bool:
        return self._workspace.has_lane(lane) and self.is_set_up_for(lane, self._workspace.tip())

    def prepare_lane(self, lane: int) -> Task[str]:
        """Leave the lane set up for the tip. Return why it cannot be, or nothing."""
        runtime = self._runtime
        if self._workspace.has_lane(lane) and not (yield from self._follow_tip(lane)):
            return ""
        problem = yield from self._make(lane)
        for seconds in RETRY_SECONDS:
            if not problem:
                break
            runtime.raise_if_disk_is_full()
            runtime.log.say(f"lane {lane} will be made again: {problem}")
            until = runtime.clock.elapsed() + seconds
            while not runtime.halt and (left := until - runtime.clock.elapsed()) > 0:
                yield Wake(left)
            problem = yield from self._make(lane)
        return problem

    def with_fresh_locks(
        self, row: RowState, candidate: Candidate, message: str
    ) -> Task[Candidate]:
        """Stage the candidate again with its lock files updated, if it changes a manifest.

        A fresh clone could not be set up from a stale lock file. If updating it fails, or changes
        anything else, the candidate stays as it is and the set-up will say what is wrong.
        """
        plan, workspace, lane = self._plan, self._workspace, row.lane
        path = workspace.lane_path(lane)
        steps = [
            Step(part.ecosystem.relock, f"{path}/{part.folder}")
            for part in plan.detected.parts
            if part.ecosystem.relock
            and plan.has_manifest(p for _, p in candidate.changes if is_within(p, part.folder))
        ]
        if not (steps and plan.is_detected):
            return candidate
        workspace.start(lane, candidate.commit, candidate.base)
        log = f"{self._runtime.settings.scratch}/{row.last_work.tag}.lock.log"
        if (yield from self._run_steps(steps, lane, log, self._is_sandboxed)) == "":
            work = workspace.snapshot(lane) or candidate.commit
            changes = workspace.changes(candidate.commit, work)
            is_in_scope = not outside_scope([p for _, p in changes], row.queued.scope)
            if is_in_scope and all(s == "M" and plan.has_manifest([p]) for s, p in changes):
                return workspace.stage(lane, work, message, candidate.base)
        return workspace.stage(lane, candidate.commit, message, candidate.base)

    def _make(self, lane: int) -> Task[str]:
        runtime, workspace = self._runtime, self._workspace
        log = f"{runtime.settings.scratch}/bootstrap-{lane}.log"
        if runtime.halt:
            return ""
        try:
            workspace.create_lane(lane, self._state.base)
            steps = self._plan.steps(workspace.lane_path(lane))
            problem = yield from self._run_steps(steps, lane, log, is_sandboxed=False)
            if problem != "":
                last_line = self._tail(log).rpartition("\n")[2]
                return (
                    f"the bootstrap failed ({problem}; see {log}): {last_line}" if problem else ""
                )
            workspace.seal_lane(lane)
        except WorkspaceError as error:
            return str(error)
        runtime.journal.append(LaneReady(lane, again=lane in self._state.used_lanes))
        return (yield from self._follow_tip(lane))

    def _follow_tip(self, lane: int) -> Task[str]:
        """Set the lane up again if a landed row has changed a manifest. Return what went wrong."""
        tip = self._workspace.tip()
        if self.is_set_up_for(lane, tip):
            return ""
        try:
            self._workspace.check_out(lane, tip)
            setup = yield from self._set_up_again(lane, tip, "")
        except WorkspaceError as error:
            return str(error)
        return failure_of(setup)[0] if setup and not setup.passed else ""

    def _set_up_again(self, lane: int, commit: str, row: str) -> Task[Checked | None]:
        steps = self._plan.steps(self._workspace.lane_path(lane), again=True)
        for _ in range(SETUP_TRIES):
            self._workspace.reset_setup(lane)
            check = RunCheck("set-up", self._plan.describe())
            setup = yield from self._run_and_journal(lane, check, steps, commit, row)
            self._workspace.check_out(lane, commit)
            if not setup or setup.passed:
                break
        return setup

    # Running commands

    def _run_and_journal(
        self, lane: int, check: RunCheck, steps: Sequence[Step], commit: str, row: str
    ) -> Task[Checked | None]:
        runtime, name = self._runtime, self._log_name(lane, check.purpose, commit, row)
        log, started_at = f"{runtime.settings.scratch}/{name}", runtime.clock.now()
        problem = yield from self._run_steps(steps, lane, log, self._is_sandboxed)
        if problem is None:
            return None
        if not problem and check.expect and not self._log_holds(log, check.expect):
            problem = f"its output lacks “{check.expect}”"
        if not problem and check.purpose == "set-up":
            self._workspace.seal_lane_again(lane)
        output, path = self._tail(log, MAX_OUTPUT_BYTES), self._workspace.lane_path(lane)
        if check.purpose in ("set-up", "hook"):
            run = TestRun(problem, headline=headline(output) if problem else "")
        else:
            run = self._tests.judge(check.command, path, problem, output)
        is_suite = check.command == self._plan.suite
        # A failure on the old code is expected, and tells nothing about the environment.
        is_diagnosed = problem and check.purpose not in ("before", "search")
        failure = Failure(check.command, output, is_suite, "", path, self._is_sandboxed)
        if is_diagnosed and (baseline := self._state.baseline) and baseline.passed:
            passing = self._tail(f"{runtime.settings.scratch}/{baseline.log}", MAX_OUTPUT_BYTES)
            failure = failure._replace(passing=passing)
        missing = self._missing(failure, check.purpose, commit, row) if is_diagnosed else None
        if check.purpose == "hook" and problem == f"exit {CANNOT_RUN}":
            missing = Missing(
                f"what the {check.command} hook needs", "it runs at the merge instead"
            )
        runtime.journal.append(
            Checked(
                row,
                check.purpose,
                check.command,
                commit,
                not run.problem,
                run.problem,
                self._tail(log),
                name,
                lane,
                started_at,
                refused=self._plan.confinement(path).reach.denied(refused_connections(output)),
                missing=missing,
                base=check.base,
                counts=run.counts,
                headline=run.headline,
                failing=run.failing,
                content=self._workspace.content_id(commit),
                again=check.again,
            )
        )
        return self._state.last_check

    def _log_name(self, lane: int, purpose: Purpose, commit: str, row_id: str) -> str:
        """Return a name for a run's log that no earlier run has."""
        name = f"{purpose.replace(' ', '-')}-{commit[:7]}"
        if (row := self._state.rows.get(row_id)) and (purpose == "trial" or row.launches):
            name = f"{row.tags[-1] if purpose == 'trial' else row.last_work.tag}.{name}"
        elif purpose == "set-up":
            name = f"{name}-{lane}"
        names = (f"{name}{f'.{number}' if number > 1 else ''}.log" for number in count(1))
        scratch, files = self._runtime.settings.scratch, self._runtime.files
        return next(each for each in names if files.modified_at(f"{scratch}/{each}") is None)

    def _missing(self, failure: Failure, purpose: Purpose, commit: str, row: str) -> Missing | None:
        """Return what the environment lacked, unless a task or the row's own change explains it."""
        if not find_missing(failure, self._plan, self._runtime.files):
            return None
        work = [goal_of(each.item) for each in self._queue.rows if each.id == row or not row]
        if row and purpose != "trial" and commit != self._workspace.tip():
            diff = self._workspace.diff(commit, MAX_DIFF_BYTES)
            work += [line for line in diff.split("\n") if line.startswith(("+", "diff "))]
        return find_missing(failure._replace(work="\n".join(work)), self._plan, self._runtime.files)

    def _run_steps(
        self, steps: Sequence[Step], lane: int, log: str, is_sandboxed: bool
    ) -> Task[str | None]:
        """Return what went wrong: nothing if all passed, and None if the night cut them short."""
        path, marker = self._workspace.lane_path(lane), self._runtime.marker(f"lane-{lane}")
        for step in steps:
            # A lane's first set-up runs only the operator's own commands, and may be of any size.
            watch = RunawayWatch(
                self._runtime, lane if self._workspace.has_lane(lane) else 0, [log]
            )
            command = self._plan.command(step, path, is_sandboxed, marker, log)
            problem = yield from self._run(command, watch, lane)
            if problem is None or (problem and not step.may_fail):
                return problem
        return ""

    def _run(self, command: Command, watch: RunawayWatch, lane: int) -> Task[str | None]:
        runtime, minutes = self._runtime, self._runtime.settings.check_min

        def is_cut_short() -> bool:
            return bool(runtime.halt) or runtime.merge_queue.is_void(lane)

        if is_cut_short():
            return None
        try:
            child = runtime.processes.spawn(command)
        except (FileNotFoundError, PermissionError) as error:
            return f"it could not be started: {error}"
        deadline, left = runtime.clock.elapsed() + minutes * 60, 1.0

        def seconds_left() -> float:
            nonlocal left
            left = 0 if is_cut_short() else deadline - runtime.clock.elapsed()
            if watch.has_run_away():
                runtime.processes.kill_tree(command.marker)
                return 0
            return left

        yield from runtime.supervise(child, command.marker, seconds_left)
        if watch.has_run_away():
            watch.free_space()
            return watch.problem
        if left > 0 and child.exit_code == 0:
            return ""
        if is_cut_short():
            return None
        return f"exit {child.exit_code}" if left > 0 else f"still running after {minutes:g} min"

    def _tail(self, log: str, size: int = OUTPUT_TAIL_BYTES) -> str:
        # More is read than is wanted, so that the cut leaves no part of a secret unmasked.
        text = plain_output(self._runtime.files.read(log, -size - LONGEST_SECRET_BYTES) or b"")
        return self._runtime.secrets.mask(text)[-size:].strip()

    def _log_holds(self, log: str, expect: str) -> bool:
        offset, carried = 0, b""
        while chunk := self._runtime.files.read(log, offset, CHUNK_BYTES):
            offset += len(chunk)
            # Only whole lines are searched, so that a count is never cut in two.
            lines, _, carried = (carried[-CHUNK_BYTES:] + chunk).rpartition(b"\n")
            if holds_expected(plain_output(lines), expect):
                return True
        return holds_expected(plain_output(carried), expect)


def holds_expected(output: str, expect: str) -> bool:
    """Return whether the output holds the text. A number must match whole, so 19 is not 9."""
    before = r"(?<!\d)" if expect[:1].isdigit() else ""
    after = r"(?!\d)" if expect[-1:].isdigit() else ""
    return bool(re.search(before + re.escape(expect) + after, output))
