"""Inspects the repository and the user's machine to plan a lane's set-up. It changes nothing."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from awayrun.arming.arm_plan import ArmPlan
from awayrun.errors import OperatorError
from awayrun.git.branches import missing_history
from awayrun.git.command import Git
from awayrun.git.copies import find_copies
from awayrun.project import detection
from awayrun.project.detection import Part, Source, is_within
from awayrun.project.plan import (
    INSTALLER,
    SCRIPTS,
    TOOLS_FOLDER,
    Detected,
    SetupPlan,
    is_search_path,
    mirrors_folder,
)
from awayrun.project.python import normalized
from awayrun.system.files import SystemFiles
from awayrun.system.install import Interpreter, python_in
from awayrun.system.processes.port import SystemProcesses
from awayrun.text.characters import decode
from awayrun.text.secret_variables import looks_secret
from awayrun.text.shell import quote

VIRTUALENV_NAMES = (".venv", "venv", "env", ".env")
MAX_LEFT_OUT = 2000


class ProjectScan:
    """The projects on the night's base branch, and the tools that the user has for them."""

    def __init__(self, plan: ArmPlan) -> None:
        self._plan, self._checkout = plan, plan.top
        self._scratch = plan.settings.scratch
        self._git, self._revision = Git(self._checkout), plan.revision
        self.copied = find_copies(self._checkout, plan.settings.copy)
        self._interpreter = cache(self._find_interpreter)
        paths = self._git.fields("ls-tree", "-r", "-z", "--name-only", self._revision)
        self.source = Source(paths, cache(self._read), cache(self._installed), self._values)
        found = detection.find_parts(self.source)
        # A side project whose tool the user has never installed cannot be one that they work on.
        self._skipped = [part for part in found if part.folder and lacks_program(part)]
        self.parts = [part for part in found if part not in self._skipped]
        self.suites = detection.suites_of(self.parts)
        self._python_parts = [part for part in self.parts if part.ecosystem.language == "Python"]

    def notes(self) -> list[str]:
        skipped = [
            f"{part} is left out, since {part.ecosystem.program} is not on PATH"
            for part in self._skipped
        ]
        return [*skipped, *filter(None, [missing_history(self._checkout, self._revision)])]

    def setup_plan(self) -> SetupPlan:
        settings, project = self._plan.settings, self._plan.project
        return SetupPlan(
            settings,
            project,
            self._detected(),
            self._plan.branches.checkout,
            SystemFiles(),
            SystemProcesses(),
        )

    def _detected(self) -> Detected:
        return Detected(
            self.parts,
            self.suites[0] if self.suites else "",
            dict(self._variables()),
            {part.folder: self._virtualenv_spellings(part.folder) for part in self._python_parts},
            self._copy_command(),
            dependencies=detection.dependencies_of(self.source, self.parts),
            modules=self._modules(),
            left_out=self._left_out(),
            services=self._services(),
            top=self._checkout,
        )

    def tools(self) -> list[str]:
        """Return the package managers that the user has installed in a virtual environment.

        That environment leaves the lanes' PATH, so arming links these into a folder that stays.
        """
        found = (shutil.which(part.ecosystem.program or os.curdir) for part in self.parts)
        return [path for path in found if path and self._is_users_bin(os.path.dirname(path))]

    def _read(self, path: str) -> str:
        with suppress(OperatorError):  # The project's own tool will say what is wrong with it.
            return decode(
                self._git.attempt("cat-file", "blob", f"{self._revision}:{path}").output, path
            )
        return ""

    def _values(self, folder: str) -> dict[str, str]:
        words = (sys.executable, "-P", "-m", INSTALLER, self._checkout, folder or ".")
        user = self._interpreter(folder)
        return {
            "install": " ".join(map(quote, words)),
            "user_python": quote(user.path if user else sys.executable),
            "wheels": quote(f"{mirrors_folder(self._scratch)}/wheels"),
        }

    def _virtualenvs(self, folder: str) -> list[str]:
        """Return the user's environments that could serve this folder, the likeliest first."""
        places = dict.fromkeys([os.path.join(self._checkout, folder), self._checkout])
        own = [os.path.join(place, name) for place in places for name in VIRTUALENV_NAMES]
        active = os.environ.get("VIRTUAL_ENV", "")
        # One that is active but lies elsewhere may be another project's, so the project's own wins.
        is_own = is_within(
            os.path.realpath(active), os.path.realpath(os.path.join(self._checkout, folder))
        )
        paths = [active, *own] if is_own else [*own, active]
        return [path for path in paths if path and os.path.exists(python_in(path))]

    def _find_interpreter(self, folder: str) -> Interpreter | None:
        if not any(is_within(path, folder) and path.endswith(".py") for path in self.source.paths):
            is_active = "VIRTUAL_ENV" in os.environ or self._virtualenvs(folder)
            if not is_active and not self.source.read(f"{folder}/pyproject.toml".lstrip("/")):
                return None
        on_path = (shutil.which(name) for name in ("python", "python3"))
        for path in (*map(python_in, self._virtualenvs(folder)), *filter(None, on_path)):
            # It may be Python 2, or an environment whose interpreter has been removed.
            with suppress(OSError, subprocess.CalledProcessError):
                return Interpreter.ask(path)
        return None

    def _installed(self, folder: str) -> set[str] | None:
        is_chosen = self._virtualenvs(folder) or "CONDA_PREFIX" in os.environ
        user = self._interpreter(folder) if is_chosen else None
        return {normalized(package.name) for package in user.packages()} if user else None

    def _virtualenv_spellings(self, folder: str) -> list[str]:
        """Return each way in which a command could name the user's environments for this folder."""
        home = os.path.expanduser("~")
        paths = [os.path.normpath(path).replace(os.sep, "/") for path in self._virtualenvs(folder)]
        in_home = [path.removeprefix(home) for path in paths if is_within(path, home)]
        return [*paths, *(start + path for path in in_home for start in ("~", "$HOME"))]

    def _copy_command(self) -> str:
        for part in self._python_parts[:1]:
            if part.name == "pip" or "VIRTUAL_ENV" in os.environ:
                python = self._values(part.folder)["user_python"]
                return f"{self._values('')['install']} copy-virtualenv {python}"
        return ""

    def _is_users_bin(self, folder: str) -> bool:
        """Return whether the programs in this folder would import the checkout's Python code."""
        prefixes = [path for part in self._python_parts for path in self._virtualenvs(part.folder)]
        own = (os.path.realpath(os.path.join(prefix, SCRIPTS)) for prefix in prefixes)
        return os.path.realpath(folder) in own

    def _variables(self) -> Iterator[tuple[str, str]]:
        toolchains = [part.ecosystem.toolchain for part in self.parts]
        for name, value in os.environ.items():
            is_wanted = any(re.fullmatch(pattern, name) for pattern in toolchains)
            is_wanted |= is_search_path(name) and self._checkout in value.replace(os.sep, "/")
            if is_wanted and not looks_secret(name, value):
                yield name, value
        tools = f"{self._scratch}/{TOOLS_FOLDER}"
        folders = (tools if self._is_users_bin(each) else each for each in os.get_exec_path())
        yield "PATH", os.pathsep.join(dict.fromkeys(folders))
        yield "HOME", os.path.expanduser("~")

    def _modules(self) -> list[str]:
        sources = (path for path in self.source.paths if path.endswith(".py"))
        return sorted({normalized(name) for path in sources for name in path[:-3].split("/")[:3]})

    def _left_out(self) -> list[str]:
        """Return the untracked paths of the checkout that no lane gets."""
        listing = ("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        paths = (path.rstrip("/") for path in self._git.fields(*listing))
        copied = set(self.copied)
        return [path for path in paths if path not in copied][:MAX_LEFT_OUT]

    def _services(self) -> list[int]:
        """Return the listening ports of this machine that the project's files or settings name."""
        import psutil

        try:
            sockets = psutil.net_connections("tcp")
        except psutil.AccessDenied:  # On macOS only root may ask.
            return []
        ports = {each.laddr.port for each in sockets if each.laddr and each.status == "LISTEN"}
        patterns = [f"-e{port}" for port in sorted(ports) if port >= 1024]
        if not patterns:
            return []
        search = ("grep", "-I", "-h", "-o", "-w", "-F", *patterns)
        tracked = self._git.attempt(*search, "--", ":!*.lock", ":!*lock.*", ":!*.svg", ":!*.csv")
        ignored = self._git.attempt(*search, "--no-index", "--", ":(glob).env*", *self.copied[:100])
        named = {int(port) for port in (tracked.output + ignored.output).split()}
        return sorted(named | ports.intersection(self._plan.settings.allow_port))


def lacks_program(part: Part) -> bool:
    program = part.ecosystem.program
    return bool(program) and "/" not in program and not shutil.which(program)
