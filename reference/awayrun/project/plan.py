"""The set-up plan: how a lane is set up, which variables its commands get, and the suite.

Arming looks at the repository and the machine once, and saves what it found as `Detected`. The plan
joins that with the user's settings, which win. Arming and the watchdog both work from the plan.
"""

import json
import os.path
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from string import Template
from typing import NamedTuple

from awayrun.config.project import Project
from awayrun.config.settings import Places, Settings
from awayrun.engines.registry import LOGIN_FILES, LOGIN_VARIABLES, shell_environment
from awayrun.ports import Command, Confinement, Files, Processes, Sandbox
from awayrun.project.detection import Part, glob_pattern, is_within
from awayrun.project.ecosystems import BUILD_CACHE_VARIABLES, ECOSYSTEMS
from awayrun.text.shell import quote

REGISTRIES = "registries"  # In ALLOW_HOST, this stands for the package managers' hosts.
# This suffix names the Python environment beside a lane whose bootstrap is the user's own.
SPARE_VIRTUALENV = ".venv"
REMEMBERED_PATHS = 4096
TOOLS_FOLDER = "tools"  # This lies in the scratch folder; see `ProjectScan.tools`.
INSTALLER = "awayrun.system.install"
SCRIPTS = "Scripts" if os.path.sep == "\\" else "bin"


class Detected(NamedTuple):
    """What arming found out. A night whose `away.env` was written by hand has none of it."""

    parts: Sequence[Part] = ()
    suite: str = ""
    variables: Mapping[str, str] = {}  # The user's PATH and toolchain variables.
    # By the folder of each Python part: how a check could name the user's environment.
    virtualenvs: Mapping[str, Sequence[str]] = {}
    copy_virtualenv: str = ""  # A command that copies the user's environment to a given folder.
    cache_variables: Mapping[str, str] = {}  # These point tools at the mirrors of the caches.
    registries: Sequence[str] = ()
    dependencies: Sequence[str] = ()
    modules: Sequence[str] = ()  # The names that the project's own code could be imported by.
    left_out: Sequence[str] = ()  # Untracked and ignored paths of the checkout that no lane has.
    services: Sequence[int] = ()  # Ports that were open on this machine and that the project names.
    top: str = ""  # The working tree that the user armed from: the checkout, or their worktree.
    needed: Sequence[str] = ()  # What the lanes' environments and caches link to, outside them.
    passing: str = ""  # The end of the suite's output, if it passed.
    claude_version: str = ""  # It is set if claude has shown that it can be asked who pays.

    def to_bytes(self) -> bytes:
        return json.dumps(self._asdict(), indent=1).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> "Detected":
        saved = cls(**json.loads(data or "{}"))
        return saved._replace(parts=[Part(*part) for part in saved.parts])


class Step(NamedTuple):
    """One command of a set-up."""

    argv: Sequence[str] | str  # A string is a line for the shell.
    cwd: str
    may_fail: bool = False


class SetupPlan:
    def __init__(
        self,
        settings: Settings,
        project: Project,
        detected: Detected,
        checkout: str,
        files: Files,
        processes: Processes,
    ) -> None:
        self._files, self._processes = files, processes
        self.settings, self.detected = settings, detected
        self.checkout, self._main_checkout = detected.top or checkout, checkout
        self.caches = f"{settings.scratch}/caches"
        self._project = project
        self.is_detected = settings.bootstrap is None and not project.bootstrap
        self.has_detected_suite = settings.suite is None and not project.test_commands
        # The user's own command may serve any ecosystem, so any manifest may matter to it.
        ecosystems = [part.ecosystem for part in detected.parts] if self.is_detected else ECOSYSTEMS
        self._manifests = frozenset(f"**/{name}" for each in ecosystems for name in each.manifests)
        self.watches_manifests = bool(self._manifests and self.steps("", again=True))

    @property
    def suite(self) -> str:
        if self.has_detected_suite:
            return self.detected.suite
        given = self.settings.suite
        return " && ".join(self._project.test_commands) if given is None else given

    def steps(self, lane: str, again: bool = False) -> list[Step]:
        """Return the commands that set a lane up, or set it up `again` after a manifest changed."""
        if self.is_detected:
            return [
                Step(command.removeprefix("-"), _join(lane, part.folder), command.startswith("-"))
                for part in self.detected.parts
                for command in part.setup
            ]
        steps = []
        if self.detected.copy_virtualenv and not again:
            # The user's command, or a check, would otherwise use and alter the user's environment.
            target = quote(lane + SPARE_VIRTUALENV)
            steps.append(Step(f"{self.detected.copy_virtualenv} {target}", lane))
        if line := self.settings.bootstrap:
            folder = f'"{lane}"' if lane[1:2] == ":" else quote(lane)
            steps.append(Step(line.replace("{worktree}", folder), lane))
        elif self.settings.bootstrap is None:
            steps.append(self.repository_step(lane))
        return steps

    def repository_step(self, folder: str) -> Step:
        """Return the repository's `bootstrap` for a folder. It runs in the user's checkout."""
        argv = [word.replace("{worktree}", folder) for word in self._project.bootstrap]
        return Step(argv, self._main_checkout)

    def describe(self) -> str:
        """Return the set-up in words, or nothing if there is none."""
        if not self.is_detected:
            line = self.settings.bootstrap
            return " ".join(self._project.bootstrap) if line is None else line
        described = []
        for part in self.detected.parts:
            needed = [line for line in part.setup if line[0] != "-" and INSTALLER not in line]
            where = f" in {part.folder}" if part.folder else ""
            described += [f"{line}{where}" for line in needed]
            if part.setup and not needed:
                described.append(f"a .venv of its own{where}, by {part.name}")
        return "; ".join(described)

    def has_manifest(self, paths: Iterable[str]) -> bool:
        return any(_is_match(self._manifests, path) for path in paths)

    def confinement(self, lane: str, is_check: bool = False) -> Confinement:
        """Return what the agent, or a check, in this lane may reach under the sandbox."""
        settings, detected = self.settings, self.detected
        writable = [lane, *settings.writable]
        if detected.cache_variables:
            writable.append(lane_caches(settings.scratch, lane))
        if not BUILD_CACHE_VARIABLES.isdisjoint(detected.cache_variables):
            writable.append(self._build_caches(is_check))
        if detected.copy_virtualenv and not self.is_detected:
            writable.append(lane + SPARE_VIRTUALENV)
        hosts = [host for host in settings.allow_host if host != REGISTRIES]
        if REGISTRIES in settings.allow_host:
            hosts += detected.registries
        needed = [*detected.needed, f"{settings.scratch}/{TOOLS_FOLDER}"]
        private = [self.checkout, self._main_checkout, settings.worktree, settings.scratch]
        env = {**self._processes.environment, **settings.exported}
        private += [f"{env[name]}/{file}" for name, file in LOGIN_FILES.items() if env.get(name)]
        return Confinement(
            tuple(writable),
            settings.allow_port,
            tuple(hosts),
            settings.readable,
            tuple(needed),
            (*private, f"{self._main_checkout}-worktrees"),
            (
                *settings.pass_env,
                *(each for each in settings.exported if each not in LOGIN_VARIABLES),
            ),
            self._main_checkout,
            settings.scratch,
        )

    def sandbox(self, lane: str) -> Sandbox:
        """Return what a check in this lane sees of this machine."""
        env = self.environment(lane, is_sandboxed=True, is_check=True)
        return self._processes.sandbox_for(self.confinement(lane, is_check=True), env)

    def command(self, step: Step, lane: str, is_sandboxed: bool, marker: str, log: str) -> Command:
        """Return how to start a check, or a step of the set-up, for this lane."""
        argv = self._in_own_virtualenv(step.argv, lane) if isinstance(step.argv, str) else step.argv
        env = self.environment(lane, is_sandboxed, is_check=True)
        confinement = self.confinement(lane, is_check=True) if is_sandboxed else None
        # The sandbox hides the checkout, so the repository's bootstrap runs from the lane's copy.
        opened = any(is_within(step.cwd, folder) for folder in self.settings.readable)
        cwd = lane if is_sandboxed and step.cwd == self._main_checkout and not opened else step.cwd
        return Command(argv, cwd, marker, log, env=env, confinement=confinement)

    def environment(
        self, lane: str, is_sandboxed: bool, is_check: bool = False
    ) -> dict[str, str | None]:
        """Return the changes to the environment for a command in this lane.

        They put the lane's own code and programs in the place of the checkout's. A sandboxed
        command also gets the lane's caches, and is told when it cannot reach the registries.
        """
        detected = self.detected
        given = {**detected.variables, **self.settings.exported}
        env = {
            **detected.variables,
            **shell_environment(self.settings, self._processes.environment),
        }
        env |= {name: self._in_lane(given[name], lane) for name in filter(is_search_path, given)}
        for part in detected.parts:
            env |= part.ecosystem.variables
        own = self.virtualenvs(lane)
        if len(detected.virtualenvs) > 1:
            # Several projects have one each, so a command gets that of the folder that it runs in.
            own, env["VIRTUAL_ENV"] = [".venv", *own], None
        elif detected.virtualenvs:
            env["VIRTUAL_ENV"] = own[0] if own else None
        if "PATH" in detected.variables:
            env["PATH"] = self._path(given["PATH"], lane, own)
        if is_sandboxed:
            scratch = self.settings.scratch
            caches = lane_caches(scratch, lane)
            for name, text in detected.cache_variables.items():
                folder = self._build_caches(is_check) if name in BUILD_CACHE_VARIABLES else caches
                env[name] = text.replace(mirrors_folder(scratch), folder)
            values = defaultdict(str, given, CACHES=caches)
            for part in () if self._reaches_registries(lane) else detected.parts:
                for name, value in part.ecosystem.offline.items():
                    env[name] = value and Template(value).substitute(values).strip()
        return env

    def virtualenvs(self, lane: str) -> list[str]:
        """Return the Python environments that the lane has."""
        paths = (path for part in self.detected.virtualenvs for path in _virtualenvs(lane, part))
        return list(filter(self._exists, paths))

    def _build_caches(self, is_check: bool) -> str:
        """Return the folder for compiled code. No check may use what an agent has compiled."""
        return f"{self.caches}/built-by-{'checks' if is_check else 'agents'}"

    def _in_own_virtualenv(self, line: str, lane: str) -> str:
        """Return a shell line with the paths of the user's environments turned to the lane's."""
        if INSTALLER in line:
            return line  # It names the user's environment in order to copy it.
        for folder, spellings in self.detected.virtualenvs.items():
            if own := next(filter(self._exists, _virtualenvs(lane, folder)), None):
                for theirs in spellings:
                    line = line.replace(f"{theirs}/", f"{own}/")
        return line

    def _exists(self, path: str) -> bool:
        return self._files.modified_at(path) is not None

    def _path(self, path: str, lane: str, virtualenvs: Sequence[str]) -> str:
        folders = [f"{virtualenv}/{SCRIPTS}" for virtualenv in virtualenvs]
        folders += [
            _join(lane, part.folder, part.ecosystem.programs_in)
            for part in self.detected.parts
            if part.ecosystem.programs_in
        ]
        # A folder of the checkout stays behind the lane's, since it may hold untracked tools.
        for folder in path.split(os.path.pathsep):
            folders += [self._in_lane(folder, lane), folder]
        return os.path.pathsep.join(dict.fromkeys(folders))

    def _in_lane(self, paths: str, lane: str) -> str:
        checkout = re.escape(os.path.normpath(self.checkout))
        separator = os.path.pathsep
        return re.sub(rf"(?<![^{separator}]){checkout}(?![^/\\{separator}])", lambda _: lane, paths)

    def _reaches_registries(self, lane: str) -> bool:
        hosts = self.confinement(lane).hosts
        return any(host in hosts for host in self.detected.registries)


def read_plan(
    settings: Settings, project: Project, checkout: str, files: Files, processes: Processes
) -> SetupPlan:
    detected = Detected.from_bytes(files.read(Places(settings).detected))
    return SetupPlan(settings, project, detected, checkout, files, processes)


def mirrors_folder(scratch: str) -> str:
    """Return where arming mirrors the user's package caches. No agent or check can write there."""
    return f"{scratch}/caches/mirrors"


def lane_caches(scratch: str, lane: str) -> str:
    """Return the folder of a lane's own copy of the mirrors, which is restored with its set-up."""
    return f"{scratch}/caches/lane-{os.path.basename(lane)}"


def is_search_path(name: str) -> bool:
    """Return whether a variable tells some language where to import code from."""
    return name.endswith("PATH") or name in ("PERL5LIB", "RUBYLIB", "GOWORK", "UV_PROJECT")


@lru_cache(maxsize=REMEMBERED_PATHS)
def _is_match(globs: frozenset[str], path: str) -> bool:
    return any(glob_pattern(glob).match(path) for glob in globs)


def _virtualenvs(lane: str, folder: str) -> list[str]:
    return [_join(lane, folder, ".venv"), lane + SPARE_VIRTUALENV]


def _join(*names: str) -> str:
    return posixpath.join(*filter(None, names)) if any(names) else ""
