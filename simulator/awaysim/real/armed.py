"""A scenario's night as arming would leave it, in a folder of its own."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from awayrun.config.env_file import make_settings, render_settings
from awayrun.config.settings import Places
from awayrun.errors import OperatorError
from awayrun.git.command import Git
from awayrun.system.confinement import sandbox_problem
from awaysim.claude.run import Edit
from awaysim.real.posix_line import install_pytest
from awaysim.scenario import setup
from awaysim.scenario.model import Scenario
from awaysim.scenario.queue_text import armed_cells, queue_text
from awaysim.stub.process import apply_edit

IDENTITY = {"user.name": "awaysim", "user.email": "awaysim@example.invalid"}
# Windows cannot start a process without the last five.
INHERITED_VARIABLES = ("PYTHONPATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")


class ArmedNight:
    def __init__(self, scenario: Scenario, folder: Path) -> None:
        if not shutil.which("git"):
            raise OperatorError("git is not on PATH; install it")
        self.root = root = folder.resolve()
        self.scenario = scenario
        self.calendar = calendar = setup.Calendar.of(scenario)
        self.branch = f"away/{calendar.date}"
        self.home = root / "home"
        # An absolute path, so that this machine's own claude is never found in its place.
        self.claude = root / "bin" / ("claude.exe" if sys.platform == "win32" else "claude")
        texts = setup.setting_texts(scenario, calendar, root.as_posix())
        self.codex = self.claude.with_stem("codex")
        texts["CLAUDE"], texts["CODEX"] = self.claude.as_posix(), self.codex.as_posix()

        if sandbox_problem():
            texts.setdefault("PERMISSIONS", "allowlist")
        self.env = bare_environment(self.home, self.claude.parent) | {"TZ": scenario.zone}
        self.settings = make_settings(texts, self.env, *calendar)
        self.places = Places(self.settings)
        self.env_file = Path(self.settings.scratch, "away.env")
        self.git = Git(str(root / "repo"), {"HOME": str(self.home), "GIT_CONFIG_NOSYSTEM": "1"})
        self.worktree_git = self.git._replace(folder=self.settings.worktree)

        for made in (self.home, self.claude.parent):
            made.mkdir(parents=True)
        install_pytest(self.claude.parent)
        self._arm()
        self.base = self.git.text("rev-parse", self.branch)
        scratch = {**setup.scratch_files(scenario), self.env_file.name: render_settings(texts)}
        write_files(self.settings.scratch, scratch)
        # A STOP_AT such as `8h` counts from this time.
        os.utime(self.env_file, (calendar.start, calendar.start))

    def _arm(self) -> None:
        git, scenario = self.git, self.scenario
        make_repository(git, scenario.files)
        git.run("worktree", "add", "-b", self.branch, self.settings.worktree)
        queue = queue_text(scenario, armed_cells(scenario))
        path = f"{setup.run_folder(self.calendar)}/queue.md"
        commit_files(self.worktree_git, {path: queue}, "chore(away): arm the night")


def bare_environment(home: Path, programs: Path) -> dict[str, str]:
    """Return an environment with none of the user's credentials, settings or channels."""
    return {
        **{name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def make_repository(git: Git, texts: Mapping[str, str]) -> None:
    os.makedirs(git.folder)
    git.run("init", "--template=")
    git.run("symbolic-ref", "HEAD", "refs/heads/main")
    for key, value in IDENTITY.items():
        git.run("config", key, value)
    commit_files(git, texts, "Start the project")


def write_files(folder: str, texts: Mapping[str, str | None]) -> None:
    for path, text in texts.items():
        apply_edit(folder, Edit(path, text))


def commit_files(git: Git, texts: Mapping[str, str | None], message: str) -> None:
    write_files(git.folder, texts)
    git.run("update-index", "--add", "--remove", "--", *texts)
    git.run("commit", "--allow-empty", "--message", message)
