"""Tells from a failed command's output whether its environment lacked something, and the fix.

Arming refuses a night for such a failure, and the watchdog does not charge it to a row. The hard
part is what must *not* count: a check that fails because its row's work does not exist yet often
says "not found" too. So nothing counts that a task names, or that the row's own change brought.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from awayrun.outcomes import Missing
from awayrun.ports import Files
from awayrun.project.detection import is_within
from awayrun.project.plan import REGISTRIES, SetupPlan
from awayrun.project.python import normalized
from awayrun.text.characters import without_colours
from awayrun.text.connections import refused_connections
from awayrun.text.shell import quote

# A row is never asked to write one of these, so its absence is always the environment's.
TEST_TOOLS = (
    "pytest",
    "coverage",
    "tox",
    "nox",
    "nose2",
    "mypy",
    "ruff",
    "django",
    "jest",
    "mocha",
)
# PostgreSQL, MySQL, SQL Server, Redis, Memcached, MongoDB, Elasticsearch, RabbitMQ and Kafka.
SERVICE_PORTS = (5432, 3306, 1433, 6379, 11211, 27017, 9200, 5672, 9092)
MAX_LINE_CHARS = 500
MAX_DOTENV_BYTES = 1 << 16
MAX_OUTPUT_BYTES = 1 << 18  # How much of the end of a log is worth judging.

_PROGRAM = re.compile(
    r"^\S+: (?:line )?\d+: (\S+): (?:command )?not found"
    r"|^\S*sh: (\S+): (?:command )?not found"
    r"|^g?make(?:\[\d+\])?: ([^\s/:]+): (?:No such file or directory|Command not found)"
    r"|env: [‘']?([^\s’']+)[’']?: No such file or directory"
    r'|exec: "(\S+)": executable file not found'
    r"|spawn(?:Sync)? (\S+) ENOENT"
    r"|Failed to spawn: `(\S+)`"
    r"|^'(\S+)' is not recognized as an internal"
)
_INSTALLED_PROGRAM = re.compile(
    r"\d: (\S*(?:venv/bin|node_modules/\.bin)/[\w.-]+): (?:No such file|not found)"
)
_INSTALLED = re.compile(r"(?:venv|node_modules)$")  # The set-up makes these; none is copied.
_MODULE = re.compile(
    r"No module named '?([\w-]+)(?![\w.-])"
    r"|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)"
)
_NO_FILE = re.compile(r"(?i)no such file|not found|ENOENT|cannot (?:find|open)|does not exist")
_PATH = re.compile(r"[\w@+~/.-]*\w")
_UNSET = re.compile(r"(?i)KeyError|not set|unset|undefined|missing|required|unbound|must be set")
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS|operation not permitted")
_OFFLINE = re.compile(
    r"(?i)network (?:connectivity|access) is disabled|network was disabled|ENOTCACHED|NO_OFFLINE"
    r"|offline mode|GOPROXY=off|--offline was specified|No matching distribution found"
    r"|blocked because of your configuration"
)
_WARNING = re.compile(r"(?i)\W*(?:npm )?warn(?:ing)?\b")
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED")
_NUMBER = re.compile(r"(?P<port>(?::|port )\d{4,5}\b)|0x[\da-f]+|\d+")
_NO_ACCESS = re.compile(rf"{_NO_FILE.pattern}|not permitted|permission denied|EACCES|EPERM|t open")
_WHOLE_PATH = re.compile(r"""(?<=['"‘`])/[^'"’`\n]+|(?<![\w./])/[\w@+/.-]*\w""")
_OWN_HOME = r"/(?:homes/[\da-f]{8}|caches/lane-\d+/xdg_cache_home)"
_TESTS_PASSED = re.compile(r"(?m)\b[1-9]\d* pass(?:ed|ing)\b|^(?:# |ℹ )?pass [1-9]|^ok\s")


class Failure(NamedTuple):
    """A command that failed in a lane, with what is needed to judge its output."""

    command: str
    output: str
    is_suite: bool  # It was meant to pass, so it cannot be waiting for a row's work.
    work: str  # The tasks, and the lines that a row has added. What they name is work.
    lane: str
    is_sandboxed: bool
    passing: str = ""  # The output of a run that passed. What it says too is harmless.


def find_missing(failure: Failure, plan: SetupPlan, files: Files) -> Missing | None:
    """Return what the environment lacked, or None if the failure is the project's or the row's."""
    harmless = set(map(_gist, f"{plan.detected.passing}\n{failure.passing}".splitlines()))
    lines = [line for line in failure.output.splitlines() if _gist(line) not in harmless]
    has_passes = _TESTS_PASSED.search(failure.output)
    # The lines that tell of passed tests stay, since they show that the runner could start.
    failure = failure._replace(output="\n".join([*lines, has_passes[0] if has_passes else ""]))
    lines = [line[:MAX_LINE_CHARS] for line in lines]
    found = [*_files(failure, lines, plan, files), *_variables(failure, lines, plan, files)]
    if failure.is_sandboxed:
        found += [*_sandbox(lines), *_services(failure, plan)]
        # Tools warn of a home folder that they cannot use, and then do without it.
        errors = [line for line in lines if not _WARNING.match(line)]
        found += [*_hidden(failure, errors, plan, files), *_folders(failure, errors, plan, files)]
    # A few tests that want a program or the internet leave a suite red, but they do not stop it.
    if not has_passes:
        found += [*_programs(failure, lines), *_modules(failure, lines, plan)]
        found += _hosts(failure, plan) if failure.is_sandboxed else ()
    return found[0] if found else None


def plain_output(output: bytes) -> str:
    """Return a command's output as text, without its colours."""
    return without_colours(output.decode(errors="replace")).replace("\0", "")


def is_named(name: str, text: str) -> bool:
    """Return whether the text holds the name as a word, in any case and with - or _."""
    pattern = "[-_ .]".join(map(re.escape, re.split(r"[-_.]", name.lstrip("./"))))
    return bool(re.search(rf"(?i)(?<![a-z\d]){pattern}(?![a-z\d])", text))


def without_file_tests(check: str) -> str:
    """Return a check without its leading `test -f x &&`, which would fail before the row's work."""
    return re.sub(r"^(?:(?:test|\[|grep)\s[^&|;'\"]*&&\s*)+", "", check)


def missing_program(name: str) -> Missing:
    return Missing(f"the program {name}", "install it, or have --bootstrap COMMAND install it")


def missing_file(path: str, plan: SetupPlan) -> Missing:
    option = _option("--copy", *plan.settings.copy, path)
    advice = f"git does not track it, so give {option}, or list it in .worktreeinclude"
    return Missing(f"the file {path}", advice, option)


def _gist(line: str) -> str:
    """Return a line without the numbers that differ between runs. A port's number stays."""
    return _NUMBER.sub(lambda found: found["port"] or "0", line[:MAX_LINE_CHARS].strip())


def _option(name: str, *values: object) -> str:
    """Return an option with all its values, since giving it replaces the saved ones."""
    return " ".join(f"{name} {quote(str(value))}" for value in values)


def _names(pattern: re.Pattern[str], lines: list[str]) -> Iterator[str]:
    for line in lines:
        if found := pattern.search(line):
            yield found[found.lastindex or 0]


def _programs(failure: Failure, lines: list[str]) -> Iterator[Missing]:
    for name in _names(_PROGRAM, lines):
        if "/" not in name and (name in TEST_TOOLS or not is_named(name, failure.work)):
            yield missing_program(name)
    for name in _names(_INSTALLED_PROGRAM, lines):
        if not is_named(posixpath.basename(name), failure.work) or name.endswith(TEST_TOOLS):
            yield missing_program(name)


def _modules(failure: Failure, lines: list[str], plan: SetupPlan) -> Iterator[Missing]:
    for name in _names(_MODULE, lines):
        is_declared = name in TEST_TOOLS or normalized(name) in plan.detected.dependencies
        is_own = normalized(name) in plan.detected.modules
        could_be_work = is_own or is_named(name, failure.work) or not failure.is_suite
        if (is_declared and not is_own) or not could_be_work:
            advice = "declare it as a dependency, or give a --bootstrap COMMAND that installs it"
            yield Missing(f"the package {name}", advice)


def _files(failure: Failure, lines: list[str], plan: SetupPlan, files: Files) -> Iterator[Missing]:
    folders = ["", *re.findall(r"\bcd ([\w./-]+)", failure.command)]
    for line in filter(_NO_FILE.search, lines):
        for word in _PATH.findall(line.replace(f"{failure.lane}/", "")):
            for path in (posixpath.normpath(posixpath.join(each, word)) for each in folders):
                outer = next((out for out in plan.detected.left_out if is_within(path, out)), "")
                if not outer or is_named(path, failure.work) or _INSTALLED.search(outer):
                    continue
                in_checkout, in_lane = (
                    files.modified_at(f"{top}/{path}") is not None
                    for top in (plan.checkout, failure.lane)
                )
                if in_checkout and not in_lane:
                    yield missing_file(outer, plan)


def _variables(
    failure: Failure, lines: list[str], plan: SetupPlan, files: Files
) -> Iterator[Missing]:
    """Find an unset variable that a `.env` of the user's would have set."""
    complaints = "\n".join(filter(_UNSET.search, lines))
    for path in plan.detected.left_out if complaints else ():
        file = f"{plan.checkout}/{path}"
        if re.search(r"(^|/)\.env\b|\.env$", path) and not files.names(file):
            text = (files.read(file, limit=MAX_DOTENV_BYTES) or b"").decode(errors="replace")
            names = re.findall(r"(?m)^(?:export )?([A-Z]\w{2,}) ?=", text)
            if any(re.search(rf"\b{name}\b", complaints) for name in names):
                yield missing_file(path, plan)


def _services(failure: Failure, plan: SetupPlan) -> Iterator[Missing]:
    allowed, running = plan.settings.allow_port, plan.detected.services
    refused = [
        each for each in refused_connections(failure.output) if each.startswith("localhost:")
    ]
    ports = [int(each.partition(":")[2]) for each in refused]
    if not ports and _REFUSED.search(failure.output):
        # Python's sockets do not name the port. The suspects are a service that is running but
        # hidden, and one that is allowed but was not running.
        said = f"{failure.command}\n{failure.output}"
        ports = [port for port in (*running, *SERVICE_PORTS) if is_named(str(port), said)]
        ports = ports or sorted({*running} ^ {*allowed})
    for port in ports:
        what, option = f"the service on port {port}", _option("--allow-port", *allowed, port)
        if port in allowed:
            yield Missing(what, "start it, since the port is allowed but nothing answers there")
        elif port in running:
            yield Missing(what, f"the sandbox hides it, so give {option}", option)
        elif port in SERVICE_PORTS or (
            failure.is_suite and not _TESTS_PASSED.search(failure.output)
        ):
            yield Missing(what, f"start it, and let the sandbox reach it with {option}", option)


def _hosts(failure: Failure, plan: SetupPlan) -> Iterator[Missing]:
    allowed = plan.confinement(failure.lane).hosts
    hosts = [
        each for each in refused_connections(failure.output) if not each.startswith("localhost")
    ]
    is_download = _OFFLINE.search(failure.output) or set(hosts) & set(plan.detected.registries)
    if is_download and REGISTRIES not in plan.settings.allow_host:
        option = _option("--allow-host", *plan.settings.allow_host, REGISTRIES)
        yield Missing("a download", f"it is in no cache, so give {option}", option)
    for host in hosts:
        if host not in allowed and not is_named(host, failure.work):
            option = _option("--allow-host", *plan.settings.allow_host, host)
            yield Missing(f"the host {host}", f"the sandbox hides it, so give {option}", option)


def _folders(
    failure: Failure, lines: list[str], plan: SetupPlan, files: Files
) -> Iterator[Missing]:
    """Find a write to a tool's folder in the user's home, which the sandbox has refused."""
    home = re.escape(plan.detected.variables.get("HOME", "\0"))
    tools = r"/(?:\.cache/|\.local/\w+/|\.config/|Library/Caches/|\.|(?=go/))[\w.-]*\w"
    for line in lines:
        if not (_READ_ONLY.search(line) or _NO_FILE.search(line)):
            continue
        found = re.search(home + tools, _as_outside(line, plan))
        if not found or is_named(posixpath.basename(folder := found[0]), failure.work):
            continue
        # A file cannot be made in a hidden folder, and the error is that there is no such file.
        if _READ_ONLY.search(line) or _is_hidden_folder(folder, failure.lane, plan, files):
            option = _option("--writable", *plan.settings.writable, folder)
            advice = f"if it holds no secret, give {option}"
            yield Missing(f"write access to {folder}", advice, option)


def _is_hidden_folder(path: str, lane: str, plan: SetupPlan, files: Files) -> bool:
    if files.modified_at(f"{path}/.") is None:
        return False
    sandbox = plan.sandbox(lane)
    shown = (*sandbox.readable, *sandbox.writable)
    return sandbox.hides(path) and not any(is_within(each, path) for each in shown)


def _sandbox(lines: list[str]) -> Iterator[Missing]:
    for line in lines:
        if line.startswith("bwrap: "):
            yield Missing("a working sandbox", f"it said “{line}”, so run `away health`")
        elif "sandbox_apply: Operation not permitted" in line:
            advice = "macOS allows none inside another, so turn it off, as with --disable-sandbox"
            yield Missing("a tool's own sandbox", advice)


def _hidden(failure: Failure, lines: list[str], plan: SetupPlan, files: Files) -> Iterator[Missing]:
    """Find a path or a variable that the user has, and that the sandbox keeps from commands."""
    refusals = [_as_outside(line, plan) for line in filter(_NO_ACCESS.search, lines)]
    paths = [posixpath.normpath(path) for line in refusals for path in _WHOLE_PATH.findall(line)]
    # The night's own folders and the checkout are hidden on purpose.
    own = (plan.settings.scratch, plan.settings.worktree, plan.checkout)
    paths = [path for path in paths if not any(is_within(path, folder) for folder in own)]
    complaints = "\n".join(filter(_UNSET.search, lines))
    if not (paths or complaints):
        return
    sandbox = plan.sandbox(failure.lane)
    for path in filter(sandbox.hides, paths):
        is_above = any(is_within(each, path) for each in (*sandbox.hidden, *sandbox.readable))
        if not is_above and not is_named(posixpath.basename(path), failure.work):
            with suppress(OSError):
                if files.modified_at(path) is not None:
                    # A program needs its installation, unless that is the home folder or the like.
                    top = re.sub(r"(?<!/\.local)/bin/[^/]+$", "", path)
                    path = path if any(is_within(each, top) for each in sandbox.hidden) else top
                    option = _option("--readable", *plan.settings.readable, path)
                    yield Missing(
                        f"read access to {path}", f"if it holds no secret, give {option}", option
                    )
    for name in sandbox.withheld:
        if re.search(rf"\b{re.escape(name)}\b", complaints) and name not in failure.work:
            option = _option("--pass-env", *plan.settings.pass_env, name)
            advice = f"it looks like a secret. To let the agent and checks see it, give {option}"
            yield Missing(f"the variable {name}", advice, option)


def _as_outside(line: str, plan: SetupPlan) -> str:
    """Return a line with the sandbox's home and cache folders turned into the user's own."""
    scratch, home = re.escape(plan.settings.scratch), plan.detected.variables.get("HOME", "~")
    return re.sub(scratch + _OWN_HOME, lambda _: home, line)
