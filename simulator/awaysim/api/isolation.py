"""What the real CLI is given: a dummy credential, and no network but loopback."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

from awayrun.errors import OperatorError

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CLI_ENV = {
    "CLAUDE_CODE_OAUTH_TOKEN": "dummy",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
}


def find_cli(path: str, package: str = "@anthropic-ai/claude-code", name: str = "claude") -> str:
    """Return the CLI at this path. PATH is not searched, as a wrapper there may bring a login."""
    found = shutil.which(os.path.abspath(path))
    if not found:
        raise OperatorError(
            "is not a program; install one with `npm install --prefix FOLDER"
            f" {package}`, and name FOLDER/node_modules/.bin/{name}",
            path,
        )
    return found


@cache
def leave_network() -> None:
    """Cut this thread, and every thread and process that it starts later, off the network."""
    if sys.platform != "linux":
        raise OperatorError(
            "the real CLI is run only in a network namespace, which needs Linux; use a Linux"
            " container or virtual machine"
        )
    import ctypes
    import fcntl
    import socket
    import struct

    libc, user, group = ctypes.CDLL(None, use_errno=True), os.geteuid(), os.getegid()
    try:
        if libc.unshare(CLONE_NEWNET):
            if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET):
                raise OSError(os.strerror(ctypes.get_errno()))
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    except OSError as error:
        raise OperatorError(
            f"the real CLI is run only in a network namespace, and none could be made ({error});"
            " run as root, or allow unprivileged user namespaces"
        ) from error
