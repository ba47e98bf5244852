"""Scheduled jobs, each of which calls claude once. The guard's own code decides."""

from collections.abc import Generator, Sequence
from functools import partial

from awayrun.engines.claude.invocation import PROBE_ENV, STREAM_ARGUMENTS, probe_arguments
from awayrun.engines.claude.reader import OutputReader
from awayrun.guard.gatekeeper import Decision, Gatekeeper, Request, job_caller
from awayrun.guard.jobs import Jobs, OnOpen
from awayrun.outcomes import Outcome, RunFacts
from awayrun.ports import Command
from awaysim.claude.script import read_launch
from awaysim.fakes.machine import Life, Process
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks
from awaysim.judging.record import JobRecord
from awaysim.memory.world import EXIT_NOT_FOUND, MARKER, ClaudeHost, World
from awaysim.scenario.model import Job
from awaysim.scenario.setup import HOME

EXIT_REFUSED = 75
# A waiting guard also wakes when the breaker's file changes. This stands in for that.
LONGEST_PAUSE_SECONDS = 60

# A guard blocks for a number of seconds, or until a run of claude ends.
Block = float | ClaudeHost


class Crontab:
    def __init__(self, world: World, job: Job) -> None:
        self.job = job
        self._world = world
        self._first = world.calendar.moment(job.first)
        world.agenda.at(self._first, self._fire)

    def _fire(self) -> None:
        agenda, every = self._world.agenda, self.job.every
        # Firings that a suspend made it miss count as one.
        agenda.at(self._first + ((agenda.now - self._first) // every + 1) * every, self._fire)
        self._drive(self._guard(self.job.on_open))

    def _drive(self, guard: Generator[Block, None, None]) -> None:
        block = next(guard, None)
        if isinstance(block, ClaudeHost):
            block.on_exit = partial(self._drive, guard)
            block.start()
        elif block is not None:
            self._world.agenda.after(block, partial(self._drive, guard))

    def _guard(self, on_open: OnOpen) -> Generator[Block, None, None]:
        """Run the job as `claude-quota-guard --job` does, with a second guard as its claude."""
        job, life = self.job, Life(self._world.machine, is_watchdog=False)
        caller = job_caller(job.label)
        outer = self._gatekeeper(life, Request(caller, job.model, job.label, on_open))
        verdict = yield from self._admit(outer)
        if verdict.action == "skip":
            self._count(skips=1)
            self._world.observer.skipped(job)
            life.end()
            if verdict.catch_up:
                yield from self._guard("wait")
            return
        self._count(runs=1)
        inner, exit_code = (
            self._gatekeeper(life, Request(caller, job.model, in_job=True)),
            EXIT_REFUSED,
        )
        if (yield from self._admit(inner)).action == "go":
            model = ("--model", job.model) if job.model else ()
            outcome, facts, exit_code = yield from self._call([*STREAM_ARGUMENTS, *model], {})
            inner.report_call(outcome, facts, exit_code)
        self._count(failures=exit_code != 0)
        outer.report_job(exit_code)
        life.end()

    def _count(self, runs: int = 0, skips: int = 0, failures: int = 0) -> None:
        was = self._world.jobs[self.job.label]
        self._world.jobs[self.job.label] = JobRecord(
            was.runs + runs, was.skips + skips, was.failures + failures
        )

    def _gatekeeper(self, life: Life, request: Request) -> Gatekeeper:
        clock, locks = MemoryClock(life), MemoryLocks(life)
        jobs = Jobs(HOME, MemoryFiles(life), locks, clock)
        return Gatekeeper(request, self._world.circuit(life), jobs, locks, clock, lambda _: None)

    def _admit(self, gatekeeper: Gatekeeper) -> Generator[Block, None, Decision]:
        while (verdict := gatekeeper.ask()).action in ("probe", "wait"):
            if verdict.action == "wait":
                yield min(verdict.seconds, LONGEST_PAUSE_SECONDS)
            else:
                outcome, facts, _ = yield from self._call(probe_arguments(verdict.model), PROBE_ENV)
                gatekeeper.report_probe(outcome, facts)
        return verdict

    def _call(
        self, arguments: Sequence[str], env: dict[str, str]
    ) -> Generator[Block, None, tuple[Outcome, RunFacts, int]]:
        world, reader = self._world, OutputReader()
        exit_code = EXIT_NOT_FOUND
        if world.machine.programs:
            output = f"{HOME}/job-output/{world.machine.new_pid()}"
            process = Process(world.machine, Command(["claude", *arguments], HOME, MARKER, output))
            launch = read_launch(arguments, env)._replace(subject=self.job.label)
            yield world.host(process, launch)
            reader.feed(world.disk.read(output))
            world.disk.remove(output)
            exit_code = process.exit_code or 0
        return reader.finish(exit_code, world.wall_time, world.zone), reader.facts, exit_code
