"""Reads a branch's reflog, for `away status`, which has no time to start git."""

from awayrun.system.files import SystemFiles

RECORDS_REASON = "awayrun: records"  # The reflog gives this reason for a commit of the run folder.
TAIL_BYTES = 1 << 16


def has_only_records_since(git_dir: str, branch: str, commit: str) -> bool:
    """Return True if the reflog shows that no work came after the commit, and False if in doubt."""
    files = SystemFiles()
    tip = (files.read(f"{git_dir}/refs/heads/{branch}") or b"").strip()
    log = files.read(f"{git_dir}/logs/refs/heads/{branch}", -TAIL_BYTES) or b""
    # A line starts with the old and the new commit, and ends with a tab and the reason.
    for line in reversed(log.splitlines()):
        ids = line.split(b" ")[:2]
        if tip == commit.encode() or ids[1:] != [tip]:
            break
        if not line.endswith(f"\t{RECORDS_REASON}".encode()):
            break
        tip = ids[0]
    return bool(tip) and tip == commit.encode()
