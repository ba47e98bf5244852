"""Runs a sandboxed command, and relays its connections to the allowed ports and hosts.

The gateway is the command's parent and relays in threads, so nothing of it outlasts the command.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from awayrun.config.reach import JVM_VARIABLES, PROXY_VARIABLES, Reach, proxy_variables
from awayrun.system.network import connect, inside, join, serve

assert sys.platform != "win32"

MAX_COMPLAINTS = 50
MAX_REASON_BYTES = 1024
# The operator's Python settings and the lane's modules must not reach code that runs unconfined.
ISOLATED_PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
_START = f"import sys; sys.path.append(sys.argv.pop(1)); import {__name__} as g; g.main()"


def inside_argv(argv: Sequence[str]) -> list[str]:
    """Return what the sandbox must run in place of `argv`."""
    return [*ISOLATED_PYTHON, os.path.realpath(inside.__file__), *argv]


def outside_argv(sandbox_argv: Sequence[str], reach: Reach) -> list[str]:
    """Return the command that runs the sandbox under a gateway."""
    import_root = os.path.abspath(__file__).rsplit(os.sep, __name__.count(".") + 1)[0]
    return [*ISOLATED_PYTHON, "-c", _START, import_root, json.dumps(reach), *sandbox_argv]


def main() -> None:
    gateway = Gateway(Reach(*json.loads(sys.argv[1])))
    # Signals go to the whole process group, and it is for the command to act on them.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    ours, theirs = socket.socketpair()
    with theirs:
        # The address of the operator's own proxy may hold a password.
        env = {name: value for name, value in os.environ.items() if name not in PROXY_VARIABLES}
        env[inside.CHANNEL_VARIABLE] = str(theirs.fileno())
        sandbox = subprocess.Popen(sys.argv[2:], env=env, pass_fds=[theirs.fileno()])
    with suppress(OSError), ours:  # A sandbox that cannot start says why itself.
        gateway.open(ours)
    if (code := sandbox.wait()) < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


class Gateway:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._complaints: set[str] = set()

    def open(self, channel: socket.socket) -> None:
        """Get listening sockets from inside the sandbox, serve them, and let the command start."""
        # A sandbox on macOS shares this machine's loopback.
        for port in self._reach.local_ports if sys.platform == "linux" else ():
            forward = partial(self._forward, port)
            if isinstance(listener := _listen(channel, "127.0.0.1", port), str):
                self._complain(f"port {port} cannot be opened in the sandbox: {listener}")
                continue
            serve(listener, forward)
            if not isinstance(listener := _listen(channel, "::1", port), str):
                serve(listener, forward)
        variables = self._open_proxy(channel) if self._reach.hosts else {}
        channel.sendall(json.dumps(variables).encode() + b"\n")

    def _open_proxy(self, channel: socket.socket) -> dict[str, str]:
        from awayrun.system.network import proxy  # It is slow to import.

        if isinstance(listener := _listen(channel, "127.0.0.1", 0), str):
            self._complain(f"the proxy cannot be opened in the sandbox: {listener}")
            return {}
        serve(listener, partial(proxy.handle, refusal=self._refusal))
        variables = proxy_variables(str(listener.getsockname()[1]))
        for name in JVM_VARIABLES:
            variables[name] = f"{os.environ.get(name, '')} {variables[name]}".lstrip()
        return variables

    def _forward(self, port: int, client: socket.socket) -> None:
        for address in ("127.0.0.1", "::1"):
            try:
                server = connect(address, port)
            except OSError:
                continue
            with server:
                return join(client, server)
        return self._complain(f"port {port} is allowed, but nothing listens there on this machine")

    def _refusal(self, host: str, port: int) -> str | None:
        if self._reach.allows(host, port):
            return None
        reason = f"the sandbox denied a connection to {ascii(host)[1:-1]}:{port}"
        self._complain(reason)
        return reason

    def _complain(self, message: str) -> None:
        """Write to the command's own output, since a tool may hide the answer that it got."""
        if message not in self._complaints and len(self._complaints) < MAX_COMPLAINTS:
            self._complaints.add(message)
            os.write(sys.stderr.fileno(), f"awayrun: {message}\n".encode())


def _listen(channel: socket.socket, host: str, port: int) -> socket.socket | str:
    """Return a socket that listens in the sandbox's network, or why there is none."""
    channel.sendall(json.dumps([host, port]).encode() + b"\n")
    reason, descriptors, _, _ = socket.recv_fds(channel, MAX_REASON_BYTES, 1)
    if not reason:
        raise ConnectionError("the sandbox has ended")
    return socket.socket(fileno=descriptors[0]) if descriptors else reason.decode()
