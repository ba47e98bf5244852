"""Runs git with no hooks, prompts, signing or inherited GIT_* variables."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from awayrun.errors import WorkspaceError

TIMEOUT_SECONDS = 1800
SETTINGS = (
    f"core.hooksPath={os.path.abspath(__file__)}",  # Nothing can be made inside a file.
    "core.fsmonitor=",  # Before git 2.36, "false" would name a program.
    "core.longpaths=true",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
# This variable is inherited, since it can only make git read less.
KEPT_VARIABLE = "GIT_CONFIG_NOSYSTEM"


class Answer(NamedTuple):
    code: int
    output: bytes
    complaint: str


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Git has closed its output by now. With a timeout, this would poll for a millisecond."""
        return super().wait()


class Git(NamedTuple):
    """Runs git in `folder`. Git finds the repository from there unless `variables` name one."""

    folder: str
    variables: Mapping[str, str] = MappingProxyType({})
    settings: tuple[str, ...] = ()  # Each is "key=value".

    def with_index(self, index: str) -> "Git":
        return self._replace(variables={**self.variables, "GIT_INDEX_FILE": index})

    def attempt(self, *arguments: str, stdin: bytes = b"") -> Answer:
        """Run git and return its answer, whatever the exit code."""
        return _answer(self._start(arguments, bool(stdin)), stdin)

    def _start(self, arguments: Sequence[str], has_input: bool = False) -> subprocess.Popen[bytes]:
        options = [part for setting in SETTINGS + self.settings for part in ("-c", setting)]
        try:
            return _Process(
                ["git", *options, *arguments],
                cwd=self.folder,
                env={**_environment(), **self.variables},
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Git gets no Ctrl-C, and has no terminal to ask on.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise WorkspaceError(f"git {' '.join(arguments)}: {error}") from error

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Return what git printed, or raise WorkspaceError if it failed."""
        return _output(arguments, self.attempt(*arguments, stdin=stdin))

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return decode(self.run(*arguments, stdin=stdin)).rstrip("\n")

    def fields(self, *arguments: str) -> list[str]:
        """Return the fields printed by a command that was given `-z`."""
        return _fields(self.run(*arguments))

    def fields_of_both(
        self, one: Sequence[str], other: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Run two commands side by side, and return the fields of each."""
        process = self._start(one)
        try:
            others = self.fields(*other)
        finally:
            answer = _answer(process)
        return _fields(_output(one, answer)), others


def _answer(process: subprocess.Popen[bytes], stdin: bytes = b"") -> Answer:
    try:
        output, complaint = process.communicate(stdin, TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        output, complaint = process.communicate()
    return Answer(process.returncode, output, complaint.decode(errors="replace").strip())


def _output(arguments: Sequence[str], answer: Answer) -> bytes:
    code, output, complaint = answer
    if code:
        raise WorkspaceError(f"git {' '.join(arguments)}: {complaint or f'exit code {code}'}")
    return output


def _fields(output: bytes) -> list[str]:
    return decode(output).split("\0")[:-1]


def decode(output: bytes) -> str:
    """Decode without loss, since file names need not be valid text."""
    return output.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def terminated(fields: Iterable[str]) -> bytes:
    """Return the fields as input for a command that was given `-z`."""
    return encode("".join(f"{field}\0" for field in fields))


def _environment() -> dict[str, str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name == KEPT_VARIABLE
    }
    # A relative entry would find programs among the files that an agent wrote.
    variables["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if libraries := variables.get("LD_LIBRARY_PATH"):
        variables["LD_LIBRARY_PATH"] = ":".join(filter(os.path.isabs, libraries.split(":")))
    variables["NoDefaultCurrentDirectoryInExePath"] = "1"  # Windows would look in the lane too.
    variables["GIT_TERMINAL_PROMPT"] = "0"
    return variables
