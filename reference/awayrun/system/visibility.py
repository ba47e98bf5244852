"""Works out what a sandbox shows of this machine: which paths, and which variables.

Everything is hidden that is not the system's, a toolchain, or named by the `Confinement`. The
agent's sandbox and the checks' are both made from the result.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from awayrun.ports import Confinement, Sandbox
from awayrun.system.private_home import MAVEN_SETTINGS, make_home
from awayrun.system.processes.marks import MARKERS_VARIABLE
from awayrun.system.toolchains import MAX_LINKS, Programs, holds_any, is_in, named_places
from awayrun.text.secret_variables import looks_secret

# Every other folder at the top of the file system is hidden.
SYSTEM_FOLDERS = {
    *("bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "etc", "opt", "dev", "proc", "sys"),
    *("nix", "gnu", "snap", "System", "Library", "Applications", "private"),
}
HIDDEN_IN_THE_SYSTEM = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private"),
    *("/nix/var/nix/daemon-socket", "/Library/Keychains"),
    *(f"/private/{name}" for name in ("tmp", "var/tmp", "var/folders", "var/root", "var/mail")),
)
SYSTEM_DATA = (
    *(f"/var/lib/{name}" for name in ("dpkg", "rpm", "gems", "snapd", "ca-certificates", "texmf")),
    *("/var/cache/fontconfig", "/run/current-system"),
)
SESSION_VARIABLES = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "TMUX")
# These are `confstr` names. Apple's tools use the two folders whatever TMPDIR says.
DARWIN_USER_TEMP_DIR, DARWIN_USER_CACHE_DIR = 65537, 65538
MAX_ALTERNATES = 5  # This is git's own limit.


def sandbox_for(confinement: Confinement, env: Mapping[str, str]) -> Sandbox:
    home = os.path.normpath(env.get("HOME") or os.path.expanduser("~"))
    writable = [_made(path, confinement.scratch) for path in confinement.writable]
    private = _real([*confinement.private, confinement.scratch])
    opened = _real([*confinement.readable, *writable])
    top = (f"/{name}" for name in os.listdir("/") if name not in SYSTEM_FOLDERS)
    folders = [path for path in top if os.path.isdir(path) and not os.path.islink(path)]
    hideable = {*folders, *private, *_real([home, *HIDDEN_IN_THE_SYSTEM])} - {"/"}
    hidden = tuple(sorted(path for path in hideable if not is_in(path, opened)))
    # An agent decides what is in a writable folder, so no link there may open anything.
    agents = (*confinement.writable, *writable)
    search_path = tuple(each for each in os.get_exec_path(env) if not is_in(each, agents))
    needed = [
        *_programs(search_path, agents, hidden, os.path.realpath(home), tuple(private)),
        *(path for path in named_places(env, home) if not is_in(path, confinement.private)),
        *confinement.needed,
        *_git_objects(confinement.checkout),
        *SYSTEM_DATA,
    ]
    needed = [it for it in dict.fromkeys(needed) if os.path.isabs(it) and os.path.exists(it)]
    personal = [*_real([home]), *private]
    needed = [path for path in needed if not holds_any(path, personal)]
    usable = [os.path.normpath(p) for p in (*needed, *confinement.readable) if not is_in(p, agents)]
    usable += confinement.writable
    variables = _java_variables(env)
    if confinement.scratch and is_in(os.path.realpath(home), hidden):
        users = [path for path in usable if not is_in(path, [*confinement.private, *private])]
        usable.append(own := make_home(f"{confinement.scratch}/homes", home, users))
        variables |= _home_variables(env, home, own)
    readable = _outermost(path for path in _real(usable) if is_in(path, hidden))
    sandbox = Sandbox(
        (*writable, *_shared_temp_folders()),
        confinement.reach,
        hidden,
        tuple(path for path in readable if not is_in(path, writable)),
        tuple(filter(os.path.isdir, _real(set(confinement.readable).intersection(usable)))),
        withheld=withheld_variables(env, confinement.passed),
        variables=variables,
    )
    links = dict(link for path in (home, *usable) for link in _links_in(path))
    return sandbox._replace(links={path: links[path] for path in links if sandbox.hides(path)})


def needed_by_virtualenvs(prefixes: Iterable[str], confinement: Confinement) -> list[str]:
    """Return what these environments use outside their lane. No agent may have had them yet."""
    home, lane = os.path.realpath(os.path.expanduser("~")), confinement.writable
    programs = Programs(lambda path: not is_in(path, lane), home, _real(confinement.private))
    found = (path for prefix in prefixes for path in programs.python_environment(prefix))
    return list(filter(os.path.exists, found))


@lru_cache(maxsize=64)
def _programs(
    search_path: Sequence[str],
    writable: Sequence[str],
    hidden: Sequence[str],
    home: str,
    private: Sequence[str],
) -> list[str]:
    """Return what the programs on PATH need, leaving out files in folders that are listed."""
    programs = Programs(lambda p: is_in(p, hidden) and not is_in(p, writable), home, private)
    found = [*programs.own()]
    for folder in filter(os.path.isabs, search_path):
        if not is_in(os.path.realpath(folder), writable):
            found += programs.on_path(folder)
    folders = _outermost(_real(filter(os.path.isdir, found)))
    return [
        p
        for p in found
        if os.path.isdir(p) or not is_in(os.path.realpath(p), folders) or _leaves(p)
    ]


def _leaves(path: str) -> bool:
    """Return whether a path is a link to another folder, and so may lead through more links."""
    return os.path.islink(path) and "/" in os.readlink(path)


def _made(path: str, scratch: str) -> str:
    """Return the real path of a writable folder, which is made if need be."""
    if scratch and is_in(path, [scratch]) and os.path.islink(path):
        os.unlink(path)  # On macOS a command can replace the folder itself by a link.
    with suppress(FileExistsError, PermissionError):  # A command that needs it will say so.
        os.makedirs(os.path.realpath(path))
    return os.path.realpath(path)


def _git_objects(checkout: str) -> Iterator[str]:
    """Yield the folders that hold a checkout's history and its submodules', but no settings."""
    git_dir = f"{checkout}/.git" if os.path.exists(f"{checkout}/.git") else checkout
    for pointer in _lines(git_dir):
        git_dir = os.path.join(checkout, pointer.removeprefix("gitdir: "))
    for pointer in _lines(f"{git_dir}/commondir"):
        git_dir = os.path.join(git_dir, pointer)
    stores = [f"{git_dir}/objects"] if checkout else []
    for folder, names, _ in os.walk(f"{git_dir}/modules") if checkout else ():
        if os.path.isfile(f"{folder}/HEAD"):
            stores.append(f"{folder}/objects")
            names[:] = {"modules"}.intersection(names)
    for _ in range(MAX_ALTERNATES + 1):
        yield from map(os.path.realpath, stores)
        stores = [os.path.join(s, line) for s in stores for line in _lines(f"{s}/info/alternates")]


def _lines(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read()).splitlines()
    return []


def withheld_variables(env: Mapping[str, str], passed: Sequence[str]) -> tuple[str, ...]:
    names = {name for name in env if name in SESSION_VARIABLES or looks_secret(name, env[name])}
    names -= {*passed, MARKERS_VARIABLE}
    if any(name.startswith("GIT_CONFIG_") for name in names):
        names.add("GIT_CONFIG_COUNT")  # Git fails if a setting that this counts is missing.
    return tuple(sorted(names))


def _home_variables(env: Mapping[str, str], users: str, own: str) -> dict[str, str]:
    variables = {"HOME": own}
    if env.get("XDG_CONFIG_HOME", "").rstrip("/") == f"{users}/.config":
        variables["XDG_CONFIG_HOME"] = f"{own}/.config"
    if os.path.isfile(f"{own}/{MAVEN_SETTINGS}") and " " not in own:
        # Java does not read HOME, and Maven splits its options at each space.
        variables["MAVEN_OPTS"] = f"{_harmless(env, 'MAVEN_OPTS')} -Duser.home={own}".strip()
    return variables


def _java_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Seatbelt's `localhost` does not match `::ffff:127.0.0.1`, which Java uses by default."""
    if sys.platform != "darwin":
        return {}
    options = f"{_harmless(env, 'JAVA_TOOL_OPTIONS')} -Djava.net.preferIPv4Stack=true"
    return {"JAVA_TOOL_OPTIONS": options.strip()}


def _harmless(env: Mapping[str, str], name: str) -> str:
    return "" if looks_secret(name, env.get(name, "")) else env.get(name, "")


def _shared_temp_folders() -> list[str]:
    if sys.platform != "darwin":
        return []
    return _real(os.confstr(name) or "" for name in (DARWIN_USER_TEMP_DIR, DARWIN_USER_CACHE_DIR))


def _links_in(path: str) -> Iterator[tuple[str, str]]:
    """Yield each link that the path leads through, and its target."""
    done, rest = "/", path.split("/")
    for _ in range(MAX_LINKS):
        while rest and not os.path.islink(step := os.path.normpath(os.path.join(done, rest[0]))):
            done, rest = step, rest[1:]
        if not rest:
            return
        yield step, (target := os.readlink(step))
        done, rest = "/" if os.path.isabs(target) else done, [*target.split("/"), *rest[1:]]


def _real(paths: Iterable[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.path.exists(path)]


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not is_in(path, kept[-1:]):
            kept.append(path)
    return kept
