"""What the night needs of an *engine*: a program, such as Claude Code, that runs an agent.

An engine turns a `RunSpec` into a command line, and reads that command's output. It starts nothing
itself. To add one, derive from `Engine` in a package beside `claude`, with the constructor that
`registry.engines_for` calls, and list it there.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import Literal, NamedTuple, Protocol

from awayrun.config.settings import Permissions
from awayrun.engines.answers import Role
from awayrun.outcomes import Outcome, RunFacts
from awayrun.ports import Sandbox
from awayrun.queue.kinds import RowKind

Variables = Mapping[str, str | None]  # These are changes to our environment. None removes one.


class RunSpec(NamedTuple):
    """One run of an agent, in terms that hold for every engine."""

    role: Role
    prompt: str = ""
    cwd: str = ""
    model: str = ""
    turns: int = 0
    budget_usd: float = 0
    session: str = ""
    resumed: bool = False
    kind: RowKind = RowKind()
    # None lets the agent read files and nothing else.
    permissions: Permissions | None = None
    in_lane: bool = True  # Otherwise it is an orchestrator, which works in the night's worktree.
    sandbox: Sandbox = Sandbox()  # It holds if the permissions are "sandbox".
    commands: Mapping[str, str] = {}  # By name, the shell lines that an allowlist permits.
    variables: Mapping[str, str | None] = {}  # They are for the agent's shell commands.
    caches: str = ""  # The folder of the caches that those commands can write.
    file_prefix: str = ""  # The engine may name files of its own that start so.
    effort: str = ""  # How hard the model thinks. It is empty for the engine's default.


class Invocation(NamedTuple):
    argv: Sequence[str]
    env: Variables
    stdin: str
    files: Mapping[str, str] = {}  # These must be written first. The keys are their paths.
    links: Mapping[str, str] = {}  # So must these, which are as in `Command`.
    temp_folder: str = ""


class Trial(NamedTuple):
    """A command that shows, without a model request, that the engine's program works for us."""

    invocation: Invocation
    passes: str  # A line of its stdout or stderr matches this pattern if all is well.
    failure: str  # Otherwise this is wrong.
    fix: str


class Login(NamedTuple):
    version: str
    logged_in: bool | None = None  # It is None if this program cannot be asked.
    method: str = ""
    plan: str = ""
    api_key_source: str = ""  # It is set if anyone but the subscription would pay.
    trouble: str = ""  # It is set if `--version` failed, as it may for a stub.
    expires_at: float | None = None  # When the stored login ends, if the program says.


# This runs a short command with changes to the environment, and returns its status and output.
Ask = Callable[[Sequence[str], Variables], tuple[int, bytes]]


class Reader(Protocol):
    """Reads one run's output as it arrives."""

    facts: RunFacts

    @property
    def side_file(self) -> str | None:
        """Another file to watch for changes. It is empty if there is none, and None until found."""

    def feed(self, chunk: bytes) -> None:
        """Take more of stdout. Even an empty chunk brings the facts up to date."""

    def feed_stderr(self, chunk: bytes) -> None: ...

    def finish(self, exit_code: int | None, now: float, zone: tzinfo) -> Outcome: ...


class Engine(Protocol):
    name: str  # Users call it this, as in ENGINES.
    model_names: str  # This pattern is found in the names of its vendor's models.
    # The caps of a `RunSpec` that its program keeps. The watchdog holds a run to `turns` by
    # `RunFacts.turns`. An engine without "budget" states no dollars, only tokens and windows.
    enforces: tuple[Literal["turns", "budget"], ...] = ("turns", "budget")
    names_sessions: bool = False  # If so, a new session's id is in `RunFacts`, not `RunSpec`.
    account: str  # Holds, quota windows and spend are kept apart by this.
    cheap_model: str  # It serves mechanical rows and the close-out.
    config_paths: tuple[str, ...]  # Files of a lane whose commands it would run unsandboxed.
    billing_variables: tuple[str, ...]  # Each makes someone other than the subscription pay.
    login_variables: tuple[str, ...]  # These hold the subscription's login.
    program: str
    command_seconds: float  # How long one of the agent's shell commands may run.

    def command(self, spec: RunSpec) -> Invocation: ...

    @staticmethod
    def reader() -> Reader:
        """Return a reader that goes by the output alone."""

    def follower(self, file_prefix: str) -> Reader:
        """Return a reader for the run whose command had this prefix. It may read other files."""
        return self.reader()

    def readings(self, ask: Ask) -> RunFacts:
        """Return what is known of the windows and overage before a launch, spending nothing."""
        return RunFacts()

    def refusal(self, permissions: Permissions, in_lane: bool = True) -> str:
        """Return why it cannot work in this way, then `; ` and the fix, or nothing."""
        return ""

    def trials(self, spec: RunSpec, decoys: Sequence[str], empty_folder: str) -> list[Trial]:
        """Return what arming must try. `decoys` is a command that prints "holds" in a sandbox."""
        return []

    def login(self, ask: Ask) -> Login:
        """Return who is logged in, which spends nothing. Raise OperatorError if it cannot start."""

    def payer(self, ask: Ask) -> str:
        """Return who would pay for a run now, or nothing if it is the subscription."""

    @staticmethod
    def version_problem(version: str) -> str:
        """Return why the sandbox would not hold with this release, with the fix, or nothing."""

    def sandbox_needs(self) -> tuple[Sequence[str], Mapping[str, str]]:
        """Return the paths that a sandboxed agent must also read, and variables that it adds."""

    def left_out(self) -> list[str]:
        """Return notes on the user's hooks and servers that a sandboxed run does without."""

    @staticmethod
    def is_litter(path: str, mode: int, size: int) -> bool:
        """Return whether a file in a lane is one that the engine's sandbox left there."""

    @staticmethod
    def session_files(session: str, home: str, variables: Mapping[str, str]) -> tuple[str, str]:
        """Return a folder, and a glob below it for the transcripts of a session."""

    @staticmethod
    def resume_line(session: str) -> list[str]:
        """Return the command with which a person takes up a session."""
