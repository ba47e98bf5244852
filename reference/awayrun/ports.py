"""Everything that the watchdog and the guard may ask of the world.

`awayrun.system` and `awayrun.git` implement these ports for real, and `awaysim.fakes` implements
them in memory. The same contract tests run on both.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import tzinfo
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

from awayrun.config.reach import Reach


class Clock(Protocol):
    @property
    def zone(self) -> tzinfo: ...

    def now(self) -> float:
        """Return the wall time in epoch seconds. It may jump either way."""

    def elapsed(self) -> float:
        """Return the seconds since an origin that all processes share until the machine restarts.

        This time never jumps, and stands still while the machine is suspended.
        """

    def sleep(self, seconds: float) -> None:
        """Pause briefly, such as between two tries for a lock."""


class Files(Protocol):
    """Any method may raise OSError, as on a full disk."""

    def read(self, path: str, offset: int = 0, limit: int = -1) -> bytes | None:
        """Return the content, or None if there is no file. A negative offset is from the end."""

    def write(self, path: str, data: bytes) -> None:
        """Replace the file whole or not at all, making its folders."""

    def append(self, path: str, data: bytes) -> None:
        """Append, making the file and its folders. A crash may leave only the start of `data`."""

    def modified_at(self, path: str) -> float | None:
        """Return when a file or folder last changed, or None if it does not exist."""

    def names(self, folder: str) -> list[str]:
        """Return the sorted names in a folder, or an empty list if it does not exist."""

    def matching(self, folder: str, pattern: str) -> list[str]:
        """Return the sorted paths of the files below a folder that match a glob, without links."""

    def make_folder(self, path: str) -> bool:
        """Make a folder atomically. Return False if it was there already."""

    def remove(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""

    def free_bytes(self, path: str) -> int: ...


class Locks(Protocol):
    """The kernel's file locks. They end with their process, and children do not inherit them."""

    def try_hold(self, path: str) -> bool:
        """Take the lock until `release` or exit. Return False if another process has it."""

    def release(self, path: str) -> None: ...

    def is_held(self, path: str) -> bool:
        """Return whether the lock is held. Asking never makes another's `try_hold` fail."""

    def exclusive(self, path: str) -> AbstractContextManager[object]:
        """Wait for the lock (`flock` on POSIX). Raise TimeoutError after a few seconds."""


class Notifier(Protocol):
    def send(self, title: str, body: str, key: str = "") -> None:
        """Send a message without waiting or raising. An undelivered one is kept and tried again.

        Messages with the same `key`, which is one word, are sent only once.
        """


Force = Literal["interrupt", "terminate", "kill"]


class Confinement(NamedTuple):
    """All that a sandboxed command may read, write and connect to, for an agent and a check alike.

    It may also read the system and the user's toolchains, and gets a temporary folder of its own.
    """

    writable: tuple[str, ...]
    ports: tuple[int, ...] = ()  # These are services on this machine's loopback.
    hosts: tuple[str, ...] = ()  # These are reached through an HTTP proxy.
    readable: tuple[str, ...] = ()  # The user has opened these, with all that is in them.
    needed: tuple[str, ...] = ()  # These are readable too, unless they hold a private folder.
    private: tuple[str, ...] = ()  # These are hidden, even among the system's folders.
    passed: tuple[str, ...] = ()  # These variables are kept although they look like secrets.
    checkout: str = ""  # The git objects of this checkout are readable.
    scratch: str = ""  # This private folder takes the sandbox's home folder, if it is to have one.

    @property
    def reach(self) -> Reach:
        return Reach(self.ports, self.hosts)


class Sandbox(NamedTuple):
    """A `Confinement` as it works out on this machine. No path in it leads through a link."""

    writable: tuple[str, ...] = ()
    reach: Reach = Reach((), ())
    hidden: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()  # These lie in hidden folders. The innermost rule counts.
    opened: tuple[str, ...] = ()  # These are the folders that the user has made readable.
    links: Mapping[str, str] = MappingProxyType({})  # These hidden links lead to what is readable.
    withheld: tuple[str, ...] = ()  # These variables are removed.
    variables: Mapping[str, str] = MappingProxyType({})  # These are set.

    def hides(self, path: str) -> bool:
        rules = [(folder, True) for folder in self.hidden]
        rules += [(folder, False) for folder in (*self.readable, *self.writable)]
        around = [rule for rule in rules if f"{path}/".startswith(f"{rule[0]}/")]
        return max(around, key=lambda rule: (len(rule[0]), not rule[1]), default=("", False))[1]


class Command(NamedTuple):
    argv: Sequence[str] | str  # A string is a line for the shell.
    cwd: str
    marker: str  # The whole process tree carries this, so that `kill_tree` finds it.
    stdout: str  # The file at this path is made afresh.
    stderr: str = ""  # Without a path here, errors go to stdout.
    stdin: str = ""  # Without a path here, there is no input.
    env: Mapping[str, str | None] = MappingProxyType({})  # None unsets an inherited variable.
    confinement: Confinement | None = None
    links: Mapping[str, str] = MappingProxyType({})  # These are made first. Keys are their paths.
    temp_folder: str = ""  # This private folder is made first, and `kill_tree` removes it.


class Child(Protocol):
    @property
    def identity(self) -> str:
        """The name that `adopt` takes. It never matches a later process with the same pid."""

    @property
    def exit_code(self) -> int | None:
        """The exit code, negative for a signal. It is None if running or adopted."""

    def is_running(self) -> bool: ...

    def signal(self, force: Force) -> None:
        """Signal the process. Nothing happens if it has ended."""


class Processes(Protocol):
    @property
    def pid(self) -> int: ...

    @property
    def environment(self) -> Mapping[str, str]:
        """The variables that children inherit."""

    def find(self, program: str) -> str | None:
        """Return the absolute path that `spawn` would run now."""

    def spare_cores(self) -> float:
        """Return the machine's cores less its load over the last minute."""

    def sandbox_problem(self) -> str | None:
        """Return why sandboxes cannot work on this machine, with the fix, or None if they can."""

    def sandbox_for(self, confinement: Confinement, env: Mapping[str, str | None]) -> Sandbox:
        """Work out the sandbox of a command with these changes to its environment.

        The folders that it names are made. Raise OSError if they cannot be.
        """

    def ask(self, argv: Sequence[str], env: Mapping[str, str | None]) -> tuple[int, bytes]:
        """Run a command that answers at once, from the home folder. Return its status and output.

        Raise OperatorError if it does not start or does not answer.
        """

    def new_session_id(self) -> str:
        """Return a fresh UUID."""

    def spawn(self, command: Command) -> Child:
        """Start a child that outlives us and gets no Ctrl-C from our terminal, or raise OSError."""

    def adopt(self, identity: str) -> Child | None:
        """Return an earlier process's child, if it is still running."""

    def kill_tree(self, prefix: str, spare: Collection[str] = ()) -> int:
        """Kill each process whose marker starts with `prefix` and is not spared.

        Return how many there were, once they are gone.
        """


class Waiter(Protocol):
    @property
    def shutting_down(self) -> bool:
        """Whether this process has been asked to exit, as by SIGTERM."""

    def wait(self, seconds: float, children: Sequence[Child], paths: Sequence[str]) -> None:
        """Return after `seconds` by either clock, or sooner:

        - at once when one of `children` has ended or, once only, a shutdown is asked for;
        - within a second when one of `paths` has appeared, changed or gone since the previous
          `wait` returned, or the wall clock has been stepped.
        """


NIGHT_PREFIX = "away-"
JOB_PREFIX = "awayjob-"


class Task(NamedTuple):
    """A command that the system starts on a schedule, unless its last firing still runs."""

    name: str  # It starts with NIGHT_PREFIX or JOB_PREFIX, and the rest may be any text.
    argv: Sequence[str]  # The program's path is absolute.
    cwd: str
    env: Mapping[str, str]  # These add to the scheduler's own variables. Secrets are refused.
    log: str  # This file takes stdout and stderr. It is rotated, so nothing else should write it.
    every_seconds: float = 0  # This must be whole minutes that divide a day.
    daily_at: tuple[int, int] | None = None  # This hour and minute replace `every_seconds`.
    until: float | None = None  # The first firing after this removes the task, and is its last.
    first_in_seconds: float = 0  # It is rounded up to a minute. With 0, firings count from 00:00.
    wake_machine: bool = False
    description: str = ""


class Scheduler(Protocol):
    """The system's scheduler. Any refusal is raised as an OperatorError."""

    @property
    def name(self) -> str:
        """The name of the scheduler that `install` uses. The machine may have none."""

    def name_for(self, usual: str, cwd: str) -> str:
        """Return the name that the task of `cwd` has or would get, without running a program."""

    def standstill(self) -> str:
        """Return why installed tasks cannot fire, then `; ` and the fix, or "" if they can."""

    def check(self, task: Task) -> list[str]:
        """Refuse what `install` would, changing nothing. Return warnings, each with its fix."""

    def install(self, task: Task) -> None:
        """Install the task in place of any with the same name."""

    def start_now(self, name: str) -> None:
        """Fire once, as the scheduler would, and return without waiting."""

    def remove(self, name: str) -> None:
        """Remove the task, if there is one. A firing that is running goes on."""

    def names(self) -> list[str]:
        """Return the sorted names of our tasks that the schedulers really hold."""

    def next_firing(self, name: str) -> float | None:
        """Return the next firing in epoch seconds, or None for an unknown task.

        No other program is run.
        """


class Change(NamedTuple):
    status: Literal["A", "M", "D"]
    path: str


class Candidate(NamedTuple):
    """Work that has been merged onto the tip, ready to be checked and landed."""

    commit: str  # Its one parent is `base`. It is `base` itself if nothing changes.
    base: str
    changes: tuple[Change, ...] = ()
    # These include files that still hold markers from `start`. With any, nothing is checked out.
    conflicts: tuple[str, ...] = ()


class NewFile(NamedTuple):
    """A file or link as a candidate adds or changes it."""

    path: str
    size: int
    content: bytes  # It is empty if it was too large to read. A link's is its target.
    is_link: bool = False


class LandResult(NamedTuple):
    result: Literal["landed", "tip_moved", "overlap"]
    overlap: tuple[str, ...] = ()  # These paths have uncommitted edits in the run's worktree.


class Lanes(Protocol):
    """The folders in which agents work and checks run. Any method may raise WorkspaceError.

    *Work* is a commit whose one parent is the commit that its lane started from, so its diff is
    all that a row has changed so far. A lane holds each tree without the run folder, and its work
    carries that folder unchanged. To *seal* a lane is to save what its set-up made, which
    includes the Python environment beside the lane and the lane's package caches.
    """

    def lane_path(self, lane: int) -> str: ...

    def has_lane(self, lane: int) -> bool:
        """Return whether the lane has been created and sealed, and is still there."""

    def create_lane(self, lane: int, commit: str) -> None:
        """Make a shared clone with no remotes at `commit`, in place of any half-made one.

        It holds the untracked files that arming saved. They are never work, and `start` and
        `check_out` put them back.
        """

    def seal_lane(self, lane: int) -> None:
        """Save what the set-up made. That is no row's work, and checks may see it.

        Files that it hard-linked are replaced by copies, so that no edit reaches a cache.
        """

    def reset_setup(self, lane: int) -> None:
        """After `check_out` or `stage`, go back to what the lane's first set-up made.

        A later set-up may run an agent's code, so the next one must not build on it. Unless the
        lane is sealed again, the next `check_out` or `start` returns to the last seal.
        """

    def seal_lane_again(self, lane: int) -> None:
        """Save a set-up that ran again after `reset_setup`.

        The untracked files that are in the lane now replace those of earlier set-ups, and its
        changes to tracked files are undone.
        """

    def start(self, lane: int, work: str = "", onto: str = "") -> tuple[str, ...]:
        """Ready a lane for an agent, and return the paths that were left with conflict markers.

        The lane holds `onto` or else the tip, with `work` (a commit or ref) laid over it as
        uncommitted changes. The set-up is as it was sealed, unless `work` is the snapshot of what
        the lane still holds.
        """

    def snapshot(self, lane: int) -> str:
        """Return the lane's files as work, or "" if nothing changed. The lane is left as it is.

        Edits to the run folder and the sandbox's placeholders are not work.
        """

    def stage(self, lane: int, work: str, message: str, onto: str = "") -> Candidate:
        """Merge `work`, which may be empty, onto a commit or the tip, and `check_out` that."""

    def check_out(self, lane: int, commit: str) -> None:
        """Make the lane exactly this commit's tree, plus the set-up as it was last sealed.

        Ignored paths that appeared since the seal are set aside until the next `start`.
        """

    def set_aside(self, lane: int) -> list[str]:
        """Return the files that `check_out` has set aside, up to a few hundred of them."""

    def keep_aside(self, lane: int, paths: Sequence[str], name: str) -> str:
        """Move these files, which were set aside, to a commit under a kept ref. Return the ref."""

    def growth(self, lane: int) -> int:
        """Return the size in bytes of the files written since the last `start` or `check_out`."""

    def discard_growth(self, lane: int) -> None:
        """Delete the largest of those files, until a few megabytes are left."""

    def commit_hooks(self) -> list[str]:
        """Return which of `pre-commit` and `commit-msg` the operator's repository has."""

    def copy_hooks(self, lane: int) -> str:
        """Put those hooks in a lane until its next `check_out`. Return their folder in the lane."""

    def altered_setup(self, lane: int) -> list[str]:
        """Return some of the set-up's files that the last agent changed or deleted.

        `stage` or `check_out` has restored them. The paths are from the top of the lane.
        """


class Branch(Protocol):
    """The night's branch, its worktree and its commits. Any method may raise WorkspaceError.

    Paths are relative to the top of the repository, and use `/`.
    """

    @property
    def branch(self) -> str:
        """The branch that the run's worktree had checked out when this port was first asked."""

    @property
    def main_checkout(self) -> str:
        """The path of the operator's own checkout, which is only ever read."""

    def refusal(self) -> str | None:
        """Return why no agent may start, or None. It is cheap enough to ask before every launch.

        The worktree may be missing, be a main checkout, or have left its `away/` branch.
        """

    def recover(self) -> None:
        """Break the git locks that a dead watchdog left, and finish its half-made landing."""

    def forget(self) -> None:
        """Forget the objects that were read or made, since `git gc` may have pruned some."""

    def tip(self) -> str: ...

    def has_landed(self, commit: str) -> bool: ...

    def changes(self, before: str, after: str) -> list[Change]:
        """Return the paths that differ between two commits, sorted."""

    def keep(self, name: str, work: str) -> str:
        """Put work under `refs/away/<date>/` and return the ref."""

    def land(self, candidate: Candidate) -> LandResult:
        """Move the branch, and the index and files of the run's worktree, together."""

    def diff(self, commit: str, limit_bytes: int) -> str:
        """Return the patch of one commit against its parent, cut at the limit."""

    def read(self, commit: str, pattern: str) -> str | None:
        """Return the text of the first file in a commit or ref whose path matches the glob."""

    def read_file(self, commit: str, path: str) -> bytes | None:
        """Return a file as git stores it, or a link's target. Return None if there is neither."""

    def new_files(
        self, candidate: Candidate, paths: Sequence[str], max_bytes: int
    ) -> list[NewFile]:
        """Return these files of a candidate. The smallest are read, up to `max_bytes` in all."""

    def holds(self, commit: str, text: str) -> bool:
        """Return whether any file of a commit holds this line of text."""

    def content_id(self, commit: str) -> str:
        """Return an id that is the same for any two commits which give a lane the same files."""

    def subjects(self, commit: str, count: int) -> list[str]:
        """Return the subjects of a commit and of those before it, newest first, without merges."""

    def amend(self, commit: str, edits: Mapping[str, bytes | None], modes_from: str = "") -> str:
        """Return a commit for `check_out` that has these files written, or deleted where None.

        It is `commit` itself if nothing differs. Each file gets the mode that it has in
        `modes_from`, or else in `commit`, or else in that commit's parent.
        """

    def extend(self, candidate: Candidate, edits: Mapping[str, bytes], message: str) -> Candidate:
        """Return a candidate on the same base that also has these files written."""

    def commits_since(self, commit: str) -> list[tuple[str, str]]:
        """Return the id and subject of the branch's later commits, oldest first.

        Commits that change only the run folder or proposals are left out.
        """

    def revert(self, commits: Sequence[str], message: str) -> Candidate:
        """Return an unlanded commit on the tip that undoes these outside the run folder."""

    def commit_records(self, paths: Sequence[str], message: str) -> None:
        """Commit the run folder and `paths` as they stand in the run's worktree, if they differ."""


class Workspace(Lanes, Branch, Protocol):
    """Git, as a night needs it."""


class Ports(NamedTuple):
    """The ports that one watchdog runs on."""

    clock: Clock
    files: Files
    locks: Locks
    processes: Processes
    waiter: Waiter
    workspace: Workspace
    notifier: Notifier
    circuit_path: str  # This is the file of the account's breaker, or of a dry run's own.
    variables: Mapping[str, str] = MappingProxyType({})  # The watchdog's own environment.
