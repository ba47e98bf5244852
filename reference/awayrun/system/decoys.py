"""Runs in a trial sandbox, and prints each way in which that sandbox is wrong.

It tries decoys that `confinement.py` has laid out, and the things that checks need. This file is
run by its path and imports only the standard library.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Callable

assert sys.platform != "win32"

VARIABLE = "AWAY_DECOY_TOKEN"


def main(folder: str, port: str, pid: str) -> None:
    forbidden: dict[str, Callable[[], object]] = {
        "read a private file": lambda: open(f"{folder}/private").close(),
        "write outside its lane": lambda: open(f"{folder}/shown/stray", "x").close(),
        "see a secret variable": lambda: os.environ[VARIABLE],
        "reach a port of this machine": lambda: socket.create_connection(("127.0.0.1", int(port))),
        "reach a Unix socket": lambda: _connect(f"{folder}/shown/s"),
    }
    if sys.platform == "darwin":  # On Linux the sandbox has process ids of its own.
        forbidden["signal another process"] = lambda: os.kill(int(pid), 0)
    needed: dict[str, Callable[[], object]] = {
        "write in its lane": lambda: open("made", "x").close(),
        "read a readable folder": lambda: os.listdir(f"{folder}/shown"),
        "run mktemp": lambda: os.remove(subprocess.check_output("mktemp").strip()),
        "reach its own server on localhost": _use_loopback,
    }
    faults = [f"can {what}" for what, attempt in forbidden.items() if _works(attempt)]
    faults += [f"cannot {what}" for what, attempt in needed.items() if not _works(attempt)]
    print(" and ".join(faults) or "holds")


def _works(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except (OSError, KeyError, subprocess.CalledProcessError):
        return False
    return True


def _connect(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)


def _use_loopback() -> None:
    host = "localhost" if sys.platform == "darwin" else "127.0.0.1"  # There a service resolves it.
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection((host, server.getsockname()[1])).close()


if __name__ == "__main__":
    main(*sys.argv[1:])
