"""Proves the set-up before the user leaves: it makes the first lane, and starts the commands there.

The suite and the checks get a few seconds each. That is enough to show a missing program, package,
file or service, and what takes longer is left to the night.
"""

import glob
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from string import Template
from typing import NamedTuple

from awayrun.arming.detecting import ProjectScan
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.git.workspace import GitWorkspace
from awayrun.outcomes import Missing
from awayrun.project import diagnosis
from awayrun.project.detection import Folder, Part
from awayrun.project.diagnosis import Failure, find_missing, plain_output
from awayrun.project.ecosystems import HOME_CACHE, Cache, Registry
from awayrun.project.plan import REGISTRIES, TOOLS_FOLDER, SetupPlan, Step, mirrors_folder
from awayrun.project.test_runs import TestJudge
from awayrun.queue.row import Row, goal_of
from awayrun.system import caches
from awayrun.system.files import SystemFiles
from awayrun.system.processes.port import SystemProcesses
from awayrun.system.toolchains import named_places
from awayrun.system.visibility import needed_by_virtualenvs
from awayrun.text.shell import programs_of

FIRST_LANE = 1
CHECK_SECONDS = 3
ALL_CHECKS_SECONDS = 3
QUERY_SECONDS = 60
SETUP_TRIES = 2
POLL_SECONDS = 0.01
LINES_SHOWN = 15
MAX_PASSING_CHARS = 1 << 16


class SetupError(OperatorError):
    """The set-up itself failed."""


class CannotRunError(OperatorError):
    """The suite or a check could not run, because the lane lacks something."""

    def __init__(self, subject: str, output: str, missing: Missing, advice: str = "") -> None:
        super().__init__(
            f"{subject} cannot run in a lane, so nothing is armed or saved. Its output ends:\n"
            f"{_last_lines(output)}\nIn the lane, {missing}.{advice}"
        )
        self.missing = missing


class Result(NamedTuple):
    exit_code: int | None  # None if it was still running when its time was up.
    output: str


class Trial:
    """The night's first lane. What the trial learns is added to `setup`."""

    def __init__(self, setup: SetupPlan, workspace: GitWorkspace, is_sandboxed: bool) -> None:
        self._setup, self._workspace, self._is_sandboxed = setup, workspace, is_sandboxed
        self._settings: Settings = setup.settings
        self._lane = workspace.lane_path(FIRST_LANE)
        self._files, self._processes = SystemFiles(), SystemProcesses()
        self._tests = TestJudge(partial(workspace.read_file, workspace.tip()), self._files)
        self._needed: list[str] = []

    def set_up(self, scan: ProjectScan) -> None:
        setup, workspace = self._setup, self._workspace
        for tool in scan.tools():
            link = f"{self._settings.scratch}/{TOOLS_FOLDER}/{os.path.basename(tool)}"
            os.makedirs(os.path.dirname(link), exist_ok=True)
            if not os.path.lexists(link):
                os.symlink(tool, link)
        for tries_left in reversed(range(SETUP_TRIES)):
            workspace.create_lane(FIRST_LANE, workspace.tip())
            try:
                self.run_setup(setup.steps(self._lane))
                break
            except SetupError:
                if not tries_left:
                    raise
                print("That failed, so it is tried once more.", flush=True)
        if self._is_sandboxed:
            self._fill_caches(scan)
        workspace.seal_lane(FIRST_LANE)

    def run_setup(self, steps: Sequence[Step]) -> None:
        if steps:
            print(f"Setting up: {self._setup.describe() or 'a copy of your Python environment'}")
        for step in steps:
            code, _ = self._run(step, self._settings.check_min * 60, is_shown=True)
            if code != 0 and not step.may_fail:
                minutes = f"still running after {self._settings.check_min:g} min"
                raise SetupError(minutes if code is None else f"exit {code}")

    def try_suite(self, candidates: Sequence[str], rows: Sequence[Row], seconds: float) -> str:
        """Take the first candidate that can run as the suite. Return how it went, for the plan."""
        refusals = []
        for suite in candidates:
            print(f"Trying the suite: {suite}", flush=True)
            self._workspace.check_out(FIRST_LANE, self._workspace.tip())
            result, missing = self._try(suite, True, rows, seconds)
            if missing:
                advice = (
                    "\nTo name another suite or do without one, give --suite COMMAND or --suite ''."
                )
                refusals.append(
                    CannotRunError(f"the suite, `{suite}`,", result.output, missing, advice)
                )
                continue
            if self._setup.has_detected_suite:
                self._setup.detected = self._setup.detected._replace(suite=suite)
            if result.exit_code is None:
                return f"still running after {seconds:g} s, so the night runs it first"
            problem = f"exit {result.exit_code}" if result.exit_code else ""
            run = self._tests.judge(suite, self._lane, problem, result.output)
            if run.problem:
                print(_last_lines(result.output))
                why = ": ".join(filter(None, (run.problem, problem and run.headline)))
                verb = "FAILS already" if problem or run.failing else "PROVES NOTHING"
                return f"it {verb} ({why}), so it will protect no row"
            passing = result.output[-MAX_PASSING_CHARS:]
            self._setup.detected = self._setup.detected._replace(passing=passing)
            return "it passes, and must stay green"
        raise refusals[0]

    def try_checks(self, rows: Sequence[Row]) -> None:
        """Start as many checks as the time allows, beginning with one for each kind of runner."""
        by_runner: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in {row.check: row for row in reversed(rows)}.values():
            if row.check and row.check != self._setup.suite:
                by_runner[tuple(programs_of(row.check)) if os.name == "posix" else ()].append(row)
        # Each runner's first check has turn 0, its second has turn 1, and so on.
        turns = [
            (-at, row) for same in by_runner.values() for at, row in enumerate(same, 1 - len(same))
        ]
        deadline = time.monotonic() + ALL_CHECKS_SECONDS
        if turns:
            print("Trying the checks", flush=True)
        for turn, row in sorted(turns):
            if turn and time.monotonic() > deadline:
                break
            # Clearing a large lane is slow, so a later check gets that only if it seems to fail.
            if turn and not self._try(row.check, False, rows, CHECK_SECONDS)[1]:
                continue
            self._workspace.check_out(FIRST_LANE, self._workspace.tip())
            result, missing = self._try(row.check, False, rows, CHECK_SECONDS)
            if missing:
                raise CannotRunError(
                    f"the check of {row.id}, `{row.check}`,", result.output, missing
                )

    def _try(
        self, line: str, is_suite: bool, rows: Sequence[Row], seconds: float
    ) -> tuple[Result, Missing | None]:
        result = self._run(
            Step(self._tests.prepare(line, self._lane), self._lane), seconds, self._is_sandboxed
        )
        tasks = "\n".join(goal_of(row.item) for row in rows)
        failure = Failure(line, result.output, is_suite, tasks, self._lane, self._is_sandboxed)
        return result, find_missing(failure, self._setup, self._files) if result.exit_code else None

    def _fill_caches(self, scan: ProjectScan) -> None:
        """Give the night its own caches, now that the set-up has filled the user's."""
        setup, variables, hosts = self._setup, dict[str, str](), list[str]()
        for part in setup.detected.parts:
            folder = Folder(scan.source, part.folder)
            for command in part.ecosystem.prefetch:
                self._ask(folder.fill(command, part.ecosystem), part)
            if REGISTRIES in self._settings.allow_host:
                for registry in part.ecosystem.registries:
                    hosts += self._hosts_of(registry, folder, part)
        common = (HOME_CACHE,) if sys.platform == "linux" else ()
        for part in setup.detected.parts:
            for cache in (*part.ecosystem.caches, *common):
                if not cache.variables.keys() <= variables.keys():
                    variables |= self._mirror(cache, part)
        if REGISTRIES in self._settings.allow_host and not hosts:
            raise OperatorError(
                "--allow-host registries found no package manager that names a registry here;"
                " give each host by its name"
            )
        registries = list(dict.fromkeys(hosts))
        setup.detected = setup.detected._replace(cache_variables=variables, registries=registries)
        virtualenvs, confinement = setup.virtualenvs(self._lane), setup.confinement(self._lane)
        needed = [*self._needed, *needed_by_virtualenvs(virtualenvs, confinement)]
        setup.detected = setup.detected._replace(needed=list(dict.fromkeys(needed)))

    def _mirror(self, cache: Cache, part: Part) -> dict[str, str]:
        """Mirror one cache, and return the variables that point its tool at the mirror."""
        if named := re.fullmatch(r"\$(\w*):-(.*)", cache.location):
            source = os.path.expanduser(os.environ.get(named[1]) or named[2])
        else:
            answer = self._ask(cache.location, part) if cache.location else ""
            source = next(filter(os.path.isabs, reversed(answer.splitlines())), "")
        # Some tools end the folder with their version, and expect it to stay so.
        name = next(iter(cache.variables)).lower()
        target = (
            f"{mirrors_folder(self._settings.scratch)}/{name}/{os.path.basename(source) or 'cache'}"
        )
        os.makedirs(target)
        opened = [*self._settings.readable, *self._settings.writable]
        if cache is HOME_CACHE:  # It serves every program of the user's, so most of it is private.
            known = named_places(os.environ, os.path.expanduser("~"))
            caches.mirror_links(source, target, [*known, *filter(os.path.exists, opened)])
        elif source:
            self._needed += caches.mirror(source, target, cache, opened)
        values = defaultdict(str, self._setup.detected.variables, MIRROR=target)
        return {
            name: Template(text).substitute(values).strip()
            for name, text in cache.variables.items()
        }

    def _hosts_of(self, registry: Registry, folder: Folder, part: Part) -> Iterator[str]:
        if pattern := registry.source.partition("file:")[2]:
            place = os.path.join(
                glob.escape(f"{self._lane}/{part.folder}"), os.path.expanduser(pattern)
            )
            text = plain_output(
                b"\n".join(self._files.read(path) or b"" for path in glob.glob(place))
            )
        else:
            text = self._ask(folder.fill(registry.source, part.ecosystem), part)
        return (found[1] for found in re.finditer(registry.host, text))

    def _ask(self, line: str, part: Part) -> str:
        """Return what a package manager prints, or nothing if it fails."""
        code, output = self._run(Step(line, f"{self._lane}/{part.folder}"), QUERY_SECONDS)
        return output if code == 0 else ""

    def _run(
        self, step: Step, seconds: float, is_sandboxed: bool = False, is_shown: bool = False
    ) -> Result:
        log = f"{self._settings.scratch}/trial.log"
        try:
            child = self._processes.spawn(
                self._setup.command(step, self._lane, is_sandboxed, log, log)
            )
        except OSError as error:
            raise SetupError(str(error)) from None
        deadline, shown, code = time.monotonic() + seconds, 0, None
        try:
            while code is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                code = child.exit_code
                if is_shown and (chunk := self._files.read(log, shown)):
                    shown += len(chunk)
                    sys.stdout.write(chunk.decode(errors="replace"))
                    sys.stdout.flush()
        finally:
            self._processes.kill_tree(log)
        output = plain_output(self._files.read(log, -diagnosis.MAX_OUTPUT_BYTES) or b"")
        self._files.remove(log)
        return Result(code, output)


def _last_lines(output: str) -> str:
    lines = output.strip().splitlines()[-LINES_SHOWN:]
    return "\n".join(f"  | {line[: diagnosis.MAX_LINE_CHARS]}" for line in lines)
