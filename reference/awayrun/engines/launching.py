"""What starting any engine's program takes: its version, a temporary folder and safe paths."""

import re
import sys

from awayrun.engines.protocol import Ask, Variables
from awayrun.errors import OperatorError

EXITS_OF_NO_START = (126, 127)  # A launcher with no interpreter exits with one of these.
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
TEMP_PREFIX = "/private/tmp/away-" if sys.platform == "darwin" else "/tmp/away-"


def ask_version(program: str, ask: Ask, env: Variables) -> tuple[str, str]:
    """Return the version and any failure in asking. Raise OperatorError if it does not start."""
    code, printed = ask([program, "--version"], env)
    trouble = f"{program} --version exited with {code}" if code else ""
    if code < 0 or code in EXITS_OF_NO_START:
        raise OperatorError(trouble)
    found = re.search(r"\d+\.\d+\.\d+", printed.decode(errors="replace"))
    return found[0] if found else "", trouble


def is_older(version: str, than: str) -> bool:
    """Compare two versions such as "2.1.41". An empty one is unknown, and so is not older."""
    return bool(version) and [*map(int, version.split("."))] < [*map(int, than.split("."))]


def too_old_for_sandbox(version: str, oldest: str, product: str, program: str) -> str:
    problem = f"the sandbox needs {product} {oldest} or later, and this is {version}"
    return f"{problem}; run `{program} update`" if is_older(version, oldest) else ""


def temp_folder_for(*names: str) -> str:
    """Return a run's own temporary folder. Its sockets go there, so the path is short."""
    from hashlib import sha256  # `away explain` loads this module, and needs no hash.

    return TEMP_PREFIX + sha256(ascii(names).encode()).hexdigest()[:10]


def absolute_only(search_path: str) -> str:
    """Drop the relative entries. An engine starts in a lane, where they find the agent's code."""
    return ":".join(folder for folder in search_path.split(":") if folder.startswith("/"))
