"""Turns a `Sandbox` into Codex's configuration.

The permission profile lists what can be read, and all else is absent. Codex's own sandbox modes
would leave the whole disk readable, and `--sandbox` would silently discard the profile.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping

from awayrun.config.reach import LOOPBACK_NAMES, Reach
from awayrun.ports import Sandbox

PROFILE = "awayrun"
# Codex's ":minimal" has /usr, /etc and the like. These complete what a check can read.
SYSTEM_FOLDERS = ("/opt", "/sys", "/nix", "/gnu", "/snap", "/Library", "/Applications")
MAX_LINKS = 8


def profile(
    sandbox: Sandbox, in_lane: Mapping[str, str], logins: Iterable[str]
) -> dict[str, object]:
    """Return the profile. `in_lane` limits paths in the lane, and `logins` are always hidden."""
    rules = dict.fromkeys((*SYSTEM_FOLDERS, *sandbox.opened, *sandbox.readable), "read")
    rules |= dict.fromkeys(sandbox.writable, "write") | dict(in_lane)
    for path in (*sandbox.hidden, *logins):
        # Codex shows nothing readable below a denial, so only what would be seen is denied.
        if not sandbox.hides(parent := posixpath.dirname(path)):
            rules.pop(path, None)
            rules |= {} if parent == "/" else {path: "deny"}
    # Without the proxy a test could not even reach its own server. It lets only `domains` through.
    network = {"enabled": True, "allow_local_binding": True}
    domains = dict.fromkeys(open_hosts(sandbox.reach), "allow")
    return {
        "filesystem": {":minimal": "read", **_through_links(rules, sandbox), **rules},
        "network": {**network, "domains": domains},
    }


def open_hosts(reach: Reach) -> list[str]:
    """Return the hosts that can be opened exactly. Codex's proxy cannot open only one port."""
    return [host for host in reach.hosts if ":" not in host and host not in LOOPBACK_NAMES]


def _through_links(rules: Mapping[str, str], sandbox: Sandbox) -> dict[str, str]:
    """Return the rules again for the paths that lead to them through hidden links.

    A rule for a link opens all of its target, so a link to a hidden folder gets none itself.
    """
    found = {}
    for link in sandbox.links:
        target = _resolved(link, sandbox.links)
        if target and not sandbox.hides(target):
            found[link] = "read"
        for path, access in rules.items() if target else ():
            if f"{path}/".startswith(f"{target}/"):
                found[link + path.removeprefix(target)] = access
    return found


def _resolved(path: str, links: Mapping[str, str]) -> str:
    for _ in range(MAX_LINKS):
        link = next((each for each in links if f"{path}/".startswith(f"{each}/")), None)
        if link is None:
            return path
        target = posixpath.join(posixpath.dirname(link), links[link])
        path = posixpath.normpath(target + path.removeprefix(link))
    return ""


def options(config: Mapping[str, object]) -> list[str]:
    return [word for key, value in config.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    if isinstance(value, str):
        return '"' + re.sub(r'[\0-\x1f\x7f"\\]', lambda c: f"\\u{ord(c[0]):04x}", value) + '"'
    return str(value).lower()
