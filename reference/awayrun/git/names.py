"""Names and wording that the real workspace and the simulator's share. No I/O."""

import os.path
import re
import zlib

BRANCH_PREFIX = "away/"
REF_NAME_MAX_CHARS = 80
# What git and every file system take as it is. The exceptions are devices on Windows.
PLAIN_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)\Z)[A-Za-z0-9][A-Za-z0-9_-]*\Z")


def kept_ref(branch: str, name: str) -> str:
    """The ref for work kept under `name`, which may be any text."""
    if len(name) > REF_NAME_MAX_CHARS or not PLAIN_NAME.match(name):
        readable = "-".join(re.findall("[A-Za-z0-9]+", name))[:REF_NAME_MAX_CHARS]
        # No plain name has a "+", and the checksum tells apart names that read alike.
        name = f"{readable}+{zlib.crc32(name.encode(errors='surrogatepass')):08x}"
    return f"{kept_refs(branch)}/{name}"


def kept_refs(branch: str) -> str:
    return f"refs/away/{branch.removeprefix(BRANCH_PREFIX)}"


def run_folder(worktree: str, run_dir: str) -> str:
    """The run folder as a path in the repository, ending in "/". Outside it, it starts "../"."""
    return os.path.relpath(run_dir, worktree).replace(os.sep, "/") + "/"


def missing_refusal(worktree: str) -> str:
    return f"WORKTREE {worktree} missing"


def branch_refusal(worktree: str, checked_out: str, branch: str) -> str | None:
    if checked_out == branch and branch.startswith(BRANCH_PREFIX):
        return None
    wanted = branch if checked_out.startswith(BRANCH_PREFIX) else "away/<date>"
    return f"{worktree} is on '{checked_out}', not {wanted}"
