"""Names and messages that the real workspace and the simulator's share. It does no I/O."""

import os.path
import re
import zlib

BRANCH_PREFIX = "away/"
PRIVATE_SUFFIX = ".private"
REF_NAME_MAX_CHARS = 80
# Git and every file system accept these names. Windows keeps the excluded ones for devices.
PLAIN_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)\Z)[A-Za-z0-9][A-Za-z0-9_-]*\Z")


def kept_ref(branch: str, name: str) -> str:
    """Return the ref for work that is kept under `name`, which may be any text."""
    return f"{kept_refs(branch)}/{ref_part(name)}"


def ref_part(name: str) -> str:
    """Return the name if it can be part of a ref as it is, and otherwise one that can."""
    if len(name) > REF_NAME_MAX_CHARS or not PLAIN_NAME.match(name):
        readable = "-".join(re.findall("[A-Za-z0-9]+", name))[:REF_NAME_MAX_CHARS]
        # No plain name has a "+", and the checksum tells apart names that read alike.
        name = f"{readable}+{zlib.crc32(name.encode(errors='surrogatepass')):08x}"
    return name


def kept_refs(branch: str) -> str:
    return f"refs/away/{branch.removeprefix(BRANCH_PREFIX)}"


def lane_refs(branch: str) -> str:
    """Return where the lanes keep the objects that they are using. These refs hold no kept work."""
    return f"refs/away-lanes/{branch.removeprefix(BRANCH_PREFIX)}"


def run_folder(worktree: str, run_dir: str) -> str:
    """Return the run folder's path from the worktree, with a final "/". It may start "../"."""
    return os.path.relpath(run_dir, worktree).replace(os.sep, "/") + "/"


def missing_refusal(worktree: str) -> str:
    return f"WORKTREE {worktree} missing"


def branch_refusal(worktree: str, checked_out: str, branch: str) -> str | None:
    if checked_out == branch and branch.startswith(BRANCH_PREFIX):
        return None
    wanted = branch if checked_out.startswith(BRANCH_PREFIX) else "away/<date>"
    return f"{worktree} is on '{checked_out}', not {wanted}"
