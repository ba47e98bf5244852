"""The sandbox of macOS. In its profiles the last rule that matches decides."""

import re
import subprocess
from collections.abc import Iterable, Sequence

from awayrun.ports import Sandbox

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
NETSTAT = ("/usr/sbin/netstat", "-an", "-p", "tcp")
NETSTAT_SECONDS = 10
# These serve user names, logging, temporary folders, fonts and certificates. The keychain and the
# clipboard are among the services that are left out.
MACH_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper"),
    *("system.DirectoryService.libinfo_v1", "system.logger", "system.notification_center", "logd"),
    *("diagnosticd", "fonts", "FontObjectsServer", "PowerManagement.control", "trustd.agent"),
    *("FSEvents", "SystemConfiguration.configd", "lsd.mapdb", "distributed_notifications@Uv3"),
)
# Apple events, `open` and launchd would each run a command outside the sandbox, and `kern.procargs`
# shows the variables of other processes.
START = """(version 1)
(allow default)
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny signal)
(allow signal (target same-sandbox))
(deny mach-priv-task-port)
(allow mach-priv-task-port (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny mach-lookup)
(allow mach-lookup {services})
(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|stdout|stderr|dtracehelper|fd/.*)$"))
"""
# macOS's bash keeps here-documents in sh-thd files, whatever TMPDIR says.
END = """(allow file-read* file-write* (regex #"^/private/(var/)?tmp/sh-thd[^/]*$"))
(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))
"""
RESOLVER = '(allow network-outbound (literal "/private/var/run/mDNSResponder"))\n'
SHARED_TEMP = "/private/var/folders/"


def command(
    argv: Sequence[str], sandbox: Sandbox, closed_ports: Iterable[int], opens_resolver: bool
) -> list[str]:
    """Seatbelt has no loopback of its own, so the ports of this machine's services are closed."""
    rules = [(path, "deny file-read* file-write*") for path in sandbox.hidden]
    rules += [(path, "allow file-read*") for path in sandbox.readable]
    rules += [(path, "allow file-read* file-write*") for path in sandbox.writable]
    # The user's programs keep their Unix sockets in the temporary folders that Apple's tools need.
    own = [path for path in sandbox.writable if not re.fullmatch(f"{SHARED_TEMP}.*/[TC]", path)]
    rules += [(path, "allow network*") for path in own]
    rules.sort(key=lambda rule: rule[0].count("/"))
    services = " ".join(f'(global-name "com.apple.{name}")' for name in MACH_SERVICES)
    # As parameters, paths need no quoting in the profile's language.
    lines = [f'({rule} (subpath (param "PATH{n}")))\n' for n, (_, rule) in enumerate(rules)]
    lines += [END, RESOLVER * opens_resolver]
    lines += [
        f'(deny network-outbound (remote ip "localhost:{n}"))\n' for n in sorted(closed_ports)
    ]
    words = [SANDBOX_EXEC, "-p", START.format(services=services) + "".join(lines)]
    for number, (path, _) in enumerate(rules):
        words += ["-D", f"PATH{number}={path}"]
    return [*words, *argv]


def listening_ports() -> set[int]:
    try:
        done = subprocess.run(NETSTAT, capture_output=True, timeout=NETSTAT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return listening_ports_in(done.stdout.decode(errors="replace"))


def listening_ports_in(netstat_output: str) -> set[int]:
    """Return the ports that macOS's `netstat -an` shows as listening."""
    found = re.findall(r"^tcp\S* +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN", netstat_output, re.MULTILINE)
    return set(map(int, found))
