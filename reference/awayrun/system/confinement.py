"""Runs what the agent wrote in a sandbox, and proves with decoys that this machine's one holds."""

import errno
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import NamedTuple

from awayrun.config.reach import PROXY_VARIABLES
from awayrun.ports import Confinement, Sandbox
from awayrun.system import seatbelt
from awayrun.system.visibility import sandbox_for

TRIAL_SECONDS = 30
LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
INSTALL_COMMANDS = {
    "apt-get": "apt install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
APPARMOR_FIX = (
    "allow unprivileged user namespaces for bwrap with an AppArmor profile: `echo 'abi <abi/4.0>,"
    " profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap &&"
    " sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
)
TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP")
# These may name a lane, and would make the programs that start the sandbox load the agent's code.
_LOADER_VARIABLE = re.compile(r"(?:LD|DYLD)_\w+|GCONV_PATH")


class Confined(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    temp_folder: str = ""  # For the caller to remove afterwards.


class Decoys(NamedTuple):
    folder: str
    lane: str
    confinement: Confinement
    argv: list[str]  # In a sandbox that holds, this command prints "holds".
    env: dict[str, str]


def confine(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], confinement: Confinement
) -> Confined:
    if sys.platform not in ("linux", "darwin"):
        raise OSError(errno.ENOTSUP, sandbox_problem())
    from awayrun.system.network import gateway

    sandbox, reach = sandbox_for(confinement, env), confinement.reach
    # With the operator's proxy, a tool would report that as the connection that it lacks.
    removed = {*sandbox.withheld, *PROXY_VARIABLES}
    inside = {name: env[name] for name in env if name not in removed} | dict(sandbox.variables)
    if loaders := list(filter(_LOADER_VARIABLE.fullmatch, inside)):
        argv = ["/usr/bin/env", *(f"{name}={inside.pop(name)}" for name in loaders), *argv]
    if reach.hosts or reach.ports:
        argv = gateway.inside_argv(argv)
    temp_folder = _make_temp_folder() if sys.platform == "darwin" else ""
    inside |= dict.fromkeys(TEMP_VARIABLES, temp_folder or "/tmp")
    if temp_folder:
        sandbox = sandbox._replace(writable=(*sandbox.writable, temp_folder))
        closed = seatbelt.listening_ports() - set(reach.local_ports)
        words = seatbelt.command(argv, sandbox, closed, _localhost_needs_resolver())
    else:
        words = bubblewrap(argv, os.path.realpath(cwd), sandbox)
    if reach.hosts or reach.ports:
        words = gateway.outside_argv(words, reach)
        inside |= {name: env[name] for name in PROXY_VARIABLES if name in env}
    return Confined(words, inside, temp_folder)


def _make_temp_folder() -> str:
    """Return a new private folder. Its path is short, since Unix sockets allow no long one."""
    return os.path.realpath(tempfile.mkdtemp(prefix="away-", dir="/tmp"))


def bubblewrap(argv: Sequence[str], cwd: str, sandbox: Sandbox) -> list[str]:
    folders = [path for path in sandbox.hidden if os.path.isdir(path)]
    files = [path for path in sandbox.hidden if path not in folders]
    # A read-only mount does not stop a connection, and a service acts for whoever connects.
    files += [path for path in _unix_sockets() if not sandbox.hides(path)]
    mounts: list[tuple[str, ...]] = []  # Each is a path, and the options that mount it.
    mounts += [(path, "--tmpfs", path) for path in dict.fromkeys(["/tmp", *folders])]
    mounts += [(path, "--ro-bind-try", path, path) for path in sandbox.readable]
    mounts += [(path, "--bind-try", path, path) for path in sandbox.writable]
    mounts += [(path, "--ro-bind", os.devnull, path) for path in files]
    mounts += [(path, "--symlink", target, path) for path, target in sandbox.links.items()]
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--cap-drop", "ALL"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for _, *mount in sorted(mounts, key=lambda mount: mount[0].count("/")):
        words += mount
    for path in folders:
        words += ["--remount-ro", path] * (path != "/tmp")
    return [*words, "--chdir", cwd, "--", *argv]


def _unix_sockets() -> Iterator[str]:
    """Yield the path of each Unix socket that a program of this machine has bound."""
    with open("/proc/net/unix", "rb") as table:
        paths = set(re.findall(rb"(?m)^(?:\S+ +){7}(/.*)$", table.read()))
    for path in {os.path.realpath(os.fsdecode(path)) for path in paths}:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                yield path


@cache
def _localhost_needs_resolver() -> bool:
    """Return whether macOS must be asked what `localhost` is. That also lets DNS queries out."""
    lookup = [sys.executable, "-I", "-S", "-c", "import socket; socket.gethostbyname('localhost')"]
    argv = seatbelt.command(lookup, Sandbox(), (), opens_resolver=False)
    return bool(subprocess.run(argv, capture_output=True).returncode)


@cache
def sandbox_problem() -> str | None:
    """Return why this machine has no sandbox that holds, then `; ` and the fix, or None."""
    if sys.platform not in ("linux", "darwin"):
        return "this system has no sandbox; on Windows, run under WSL 2 to get one"
    missing = [package for program, package in LINUX_PACKAGES.items() if not shutil.which(program)]
    if sys.platform == "linux" and missing:
        install = next(filter(shutil.which, INSTALL_COMMANDS), "apt-get")
        return (
            f"the sandbox needs {' and '.join(missing)}; "
            f"install with `sudo {INSTALL_COMMANDS[install]} {' '.join(missing)}`"
        )
    try:
        done = _try_decoys()
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the sandbox could not be tried ({error}); mend that"
    if done.returncode or not done.stdout:
        said = " ".join(done.stderr.split()).replace("; ", ", ") or f"exit status {done.returncode}"
        return f"the sandbox cannot start here ({said}); {_how_to_start()}"
    if (verdict := done.stdout.strip()) != "holds":
        return f"in a trial of the sandbox, a check {verdict}; please report this as a bug"
    return None


def _how_to_start() -> str:
    if sys.platform == "darwin":
        return "run outside any other sandbox"
    apparmor = APPARMOR_FIX.format(bwrap=os.path.realpath(shutil.which("bwrap") or "bwrap"))
    if os.path.exists(APPARMOR_SWITCH):
        return apparmor
    return (
        "allow unprivileged user namespaces (in a container, through its security options). On"
        f" Ubuntu 24.04 and later, {apparmor}"
    )


def lay_out_decoys(stack: ExitStack, with_port: bool = True) -> Decoys:
    """Make a lane, and things around it that a sandbox must hide. `stack` removes them."""
    if sys.platform == "win32":
        raise NotImplementedError("Windows has no sandbox")
    from awayrun.system import decoys

    stack.callback(shutil.rmtree, folder := _make_temp_folder(), ignore_errors=True)
    os.mkdir(lane := f"{folder}/lane")
    os.mkdir(shown := f"{folder}/shown")
    open(f"{folder}/private", "x").close()
    port = 0
    with suppress(OSError):  # With its loopback down, this machine has no port to protect.
        if with_port:
            port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    unix = stack.enter_context(socket.socket(socket.AF_UNIX))
    unix.bind(f"{shown}/s")
    unix.listen()
    argv = [os.path.realpath(sys.executable), "-I", "-S", os.path.realpath(decoys.__file__)]
    argv += [folder, str(port), str(os.getpid())]
    env = {**os.environ, decoys.VARIABLE: "decoy"}
    return Decoys(folder, lane, Confinement((lane,), readable=(shown,)), argv, env)


def _try_decoys() -> subprocess.CompletedProcess[str]:
    with ExitStack() as stack:
        _, lane, confinement, argv, env = lay_out_decoys(stack)
        trial = confine(argv, lane, env | {"PATH": os.defpath}, confinement)
        if trial.temp_folder:
            stack.callback(shutil.rmtree, trial.temp_folder, ignore_errors=True)
        return subprocess.run(
            trial.argv,
            cwd=lane,
            env=trial.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TRIAL_SECONDS,
        )
