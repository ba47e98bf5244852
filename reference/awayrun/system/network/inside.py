"""Runs first in the sandbox: it opens the gateway's listening sockets, then becomes the command.

A socket stays in the network where it was made, so the gateway outside can accept the sandbox's
connections on it. This file is run by its path and imports only the standard library.
"""

import json
import os
import signal
import socket
import sys

assert sys.platform != "win32"

CHANNEL_VARIABLE = "AWAY_GATEWAY_FD"
BACKLOG = 1024


def main(argv: list[str]) -> None:
    with socket.socket(fileno=int(os.environ.pop(CHANNEL_VARIABLE))) as channel:
        with channel.makefile("rb") as lines:
            while not isinstance(message := json.loads(lines.readline()), dict):
                _hand_over(message, channel)
        os.environ.update(message)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def _hand_over(address: tuple[str, int], channel: socket.socket) -> None:
    """Send the gateway a socket that listens at the address, or the reason why there is none."""
    host, port = address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family, backlog=BACKLOG) as listener:
            socket.send_fds(channel, [b"."], [listener.fileno()])
    except OSError as error:
        channel.sendall(os.strerror(error.errno or 0).encode())


if __name__ == "__main__":
    main(sys.argv[1:])
