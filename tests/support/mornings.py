"""One finished night, built once and put back for each test, and a quick way to run commands."""

import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from importlib import import_module

from awayrun.commands.main import AWAY
from support.operator import Operator
from support.programs import shell_program
from support.repos import BRANCH, commit, git

SECRET = "sk_live_q"
ROWS = (
    ("write a.txt one", "test -f a.txt", ""),
    ("write README.md better", "git grep -q better", ""),
    (f"write key.txt {SECRET}", "test -f key.txt", ""),
    ("write a.txt two", "grep -q two a.txt", ""),  # It builds on Q-01.
    ("write e.txt five", "test -f misspelt.txt", ""),  # It is parked, with its work kept.
    ("write f.txt six", "test -f f.txt", "Q-03, Q-05"),  # It never starts.
)
LANDED = ["Q-01", "Q-02", "Q-03", "Q-04"]
CRASHED = 70
# Each command is forked from the test, which is quick once these have been loaded.
for module in ("commands.clean", "commands.merge", "commands.morning", "report.page"):
    import_module(f"awayrun.{module}")


class Command:
    """A running `away`. `cut` is a signal, and the step before which it gets that."""

    def __init__(self, folder, words, typed="", cut=None, env=None):
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        with warnings.catch_warnings(action="ignore"):  # pytest-xdist has threads.
            self._pid = os.fork()
        if self._pid:
            return
        status = CRASHED
        try:
            sys.stdout = sys.stderr = self._output
            sys.stdin = io.StringIO(typed)
            os.chdir(folder)
            os.environ.update(env or {})
            if cut:
                _signal_at(*cut)
            status = AWAY.main([*map(str, words)])
        except BaseException:
            traceback.print_exc()
        finally:
            self._output.flush()
            os._exit(status)

    def wait(self):
        """Return the exit status and all that was printed."""
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with self._output as output:
            output.seek(0)
            return status, output.read()


def _signal_at(number, wanted):
    """A step starts a process, or replaces or removes a file. It has a number, and some words."""
    steps = itertools.count()

    def listen(event, details):
        if event in ("subprocess.Popen", "os.rename", "shutil.rmtree"):
            words = " ".join(details[1]) if event == "subprocess.Popen" else str(details)
            if next(steps) == wanted or (isinstance(wanted, str) and wanted in words):
                signal.raise_signal(number)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(listen)


class Morning(Operator):
    def __init__(self, root):
        super().__init__(root / "live", root / "home")
        self.home.mkdir()
        self._live, self._saved = root / "live", root / "saved"
        commit(self.repo, {".gitignore": ".env\nbuild/\n", "suite.sh": "true\n"}, "Add a suite")
        self.start = commit(self.repo, {"regret.txt": "A mistake.\n"}, "Add a regret")
        self.write_queue(*ROWS)
        Operator.away(self, "run", *self.options("--suite", "sh suite.sh"))
        shutil.copytree(self._live, self._saved, symlinks=True)

    def restore(self):
        """Put the night back at the same path, since its files name that."""
        shutil.rmtree(self._live)
        shutil.rmtree(self.home, ignore_errors=True)  # A notification's sender may still write.
        self.home.mkdir(exist_ok=True)
        subprocess.run(["cp", "-a", self._saved, self._live], check=True)
        self.repo = self._live / "shop"
        return self

    def start_command(self, *words, typed="", cut=None, **env):
        return Command(self.repo, words, typed, cut, {"CLAUDE": str(self.claude), **env})

    def away(self, *words, status=0, typed="", **env):
        found, printed = self.start_command(*words, typed=typed, **env).wait()
        assert found == status, printed
        return printed

    def git(self, *words):
        return git(self.repo, *words)

    def merged(self, branch="main"):
        """Return the row of each commit that the branch has gained, oldest first."""
        form = "--format=%(trailers:key=Away-Row,valueonly,separator=%x2C)"
        return self.git("log", "--reverse", form, f"{self.start}..{branch}").split()

    def standings(self):
        rows = json.loads(self.away("status", "--json"))["rows"]
        return {row["id"]: row["standing"] for row in rows}

    def commit_of(self, row_id):
        return self.git("log", "-1", "--format=%H", f"--grep=Away-Row: {row_id}", BRANCH)

    def snapshot(self):
        """Return what a refusal must leave as it was."""
        refs = self.git("for-each-ref", f"--no-contains={BRANCH}")
        return refs, self.git("status", "--porcelain"), self.git("worktree", "list").count("\n")

    def hook(self, name, body):
        return shell_program(self.repo / ".git/hooks" / name, body)
