"""Running what the agent wrote with its writes and its network confined."""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from awayrun.config.reach import PROXY_VARIABLES
from awayrun.ports import Confinement

TRIAL_SECONDS = 10
SANDBOX_EXEC = "/usr/bin/sandbox-exec"
NETSTAT = ("/usr/sbin/netstat", "-an", "-p", "tcp")
LINUX_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat"}
TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP")

# A read-only mount does not stop a connection, and these act for whoever connects.
SYSTEM_SOCKETS = (
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
    "/run/systemd/private",
)
USER_SOCKETS = ("bus", "systemd/private", "docker.sock", "podman/podman.sock")
SESSION_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "TMUX")

# macOS's bash keeps here-documents in sh-thd files, whatever TMPDIR says. Apple events, `open`
# and launchd would each run a command outside the sandbox.
SEATBELT_PROFILE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|stdout|stderr|dtracehelper|fd/.*)$"))
(allow file-write* (regex #"^/private/(var/)?tmp/sh-thd[^/]*$"))
(allow file-write* {paths})
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow network* {paths})
"""


class Confined(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    temp_folder: str = ""  # For the caller to remove afterwards.


def confine(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], confinement: Confinement
) -> Confined:
    writable = [os.path.realpath(os.path.expanduser(path)) for path in confinement.writable]
    for path in writable:
        if not os.path.exists(path):
            os.makedirs(path)  # A build cache, before its first use.
    reach = confinement.reach
    if not reach.hosts:
        # A tool would otherwise report the operator's proxy as the connection that it lacks.
        env = {name: value for name, value in env.items() if name not in PROXY_VARIABLES}

    def sandboxed(argv: Sequence[str]) -> Confined:
        if sys.platform == "linux":
            return bubblewrap(argv, os.path.realpath(cwd), env, writable)
        if sys.platform == "darwin":
            return seatbelt(argv, env, writable, _listening_ports() - set(reach.local_ports))
        raise OSError(errno.ENOTSUP, sandbox_problem())

    if sys.platform == "win32" or not (reach.hosts or reach.ports):
        return sandboxed(argv)
    from awayrun.system.network import gateway

    confined = sandboxed(gateway.inside_argv(argv))
    return confined._replace(argv=gateway.outside_argv(confined.argv, reach))


@cache
def sandbox_problem() -> str | None:
    if sys.platform not in ("linux", "darwin"):
        return "this system has no sandbox; on Windows, run under WSL 2 to get one"
    on_linux = sys.platform == "linux"
    missing = [package for program, package in LINUX_PACKAGES.items() if not shutil.which(program)]
    if on_linux and missing:
        return (
            f"the sandbox needs {' and '.join(missing)}; "
            f"install with `sudo apt install {' '.join(missing)}` or your system's equivalent"
        )
    failure = _trial_failure()
    if failure is None:
        return None
    fix = (
        "allow unprivileged user namespaces (on Ubuntu 24.04 and later, with an AppArmor profile "
        "for bwrap; in a container, through its security options)"
        if on_linux
        else "run outside any other sandbox"
    )
    return f"the sandbox cannot start here ({failure}); {fix}"


def bubblewrap(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], writable: Sequence[str]
) -> Confined:
    inside = _inside(env, "/tmp")
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--cap-drop", "ALL"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for path in _needed_from_tmp([cwd, *writable, *_borrowed_objects(cwd)], argv, inside):
        words += ["--ro-bind-try", path, path]
    for path in writable:
        words += ["--bind", path, path]
    for path in _service_sockets(env):
        words += ["--ro-bind", os.devnull, path]
    return Confined([*words, "--chdir", cwd, "--", *argv], inside)


def seatbelt(
    argv: Sequence[str], env: Mapping[str, str], writable: Sequence[str], closed: Iterable[int] = ()
) -> Confined:
    """Seatbelt has no loopback of its own, so the ports of this machine's services are `closed`."""
    import tempfile

    temp_folder = os.path.realpath(tempfile.mkdtemp(prefix="away-"))
    # As parameters, paths need no quoting in the profile's language.
    places = {f"PATH{index}": path for index, path in enumerate([*writable, temp_folder])}
    paths = " ".join(f'(subpath (param "{name}"))' for name in places)
    denials = (
        f'(deny network-outbound (remote ip "localhost:{port}"))\n' for port in sorted(closed)
    )
    words = [SANDBOX_EXEC, "-p", SEATBELT_PROFILE.format(paths=paths) + "".join(denials)]
    for name, path in places.items():
        words += ["-D", f"{name}={path}"]
    return Confined([*words, *argv], _inside(env, temp_folder), temp_folder)


def listening_ports_in(netstat_output: str) -> set[int]:
    """Return the ports that macOS's `netstat -an` shows as listening."""
    found = re.findall(r"^tcp\S* +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN", netstat_output, re.MULTILINE)
    return set(map(int, found))


def _listening_ports() -> set[int]:
    try:
        done = subprocess.run(NETSTAT, capture_output=True, timeout=TRIAL_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return listening_ports_in(done.stdout.decode(errors="replace"))


def _inside(env: Mapping[str, str], temp_folder: str) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if name not in SESSION_VARIABLES}
    return kept | dict.fromkeys(TEMP_VARIABLES, temp_folder)


def _needed_from_tmp(
    paths: Iterable[str], argv: Sequence[str], env: Mapping[str, str]
) -> list[str]:
    """The private /tmp hides the real one, so what the command refers to there is put back."""
    paths = [*paths, *argv, *env.get("PATH", "").split(os.pathsep), *env.values()]
    needed = {"/".join(path.split("/")[:3]) for path in paths if path.startswith("/tmp/")}
    for text in (*argv, *env.values()):
        needed.update(re.findall(r"(?<![\w/.])/tmp/[^/\s:;'\"|&<>()]+", text))
    return sorted(
        path
        for path in needed
        if os.path.normpath(path) not in ("/", "/tmp")
        and (os.path.isdir(path) or os.path.isfile(path))
    )


def _borrowed_objects(checkout: str) -> list[str]:
    """A lane is a shared clone: its history lies in the operator's repository."""
    with suppress(OSError), open(f"{checkout}/.git/objects/info/alternates", "rb") as file:
        return os.fsdecode(file.read()).splitlines()
    return []


def _service_sockets(env: Mapping[str, str]) -> list[str]:
    paths = [*SYSTEM_SOCKETS, env.get("SSH_AUTH_SOCK", "")]
    if runtime := env.get("XDG_RUNTIME_DIR"):
        paths += [f"{runtime}/{name}" for name in USER_SOCKETS]
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def _trial_failure() -> str | None:
    trial = confine(["/bin/sh", "-c", ":"], "/", os.environ, Confinement(()))
    try:
        done = subprocess.run(
            trial.argv,
            env=trial.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        if trial.temp_folder:
            os.rmdir(trial.temp_folder)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
