"""Finds what the operator has left in a night's worktree and lanes, and would lose with them."""

import os

from awayrun.git import disk
from awayrun.git.branches import operation_in
from awayrun.git.checkout import is_cache
from awayrun.git.command import Git
from awayrun.git.disk import files
from awayrun.git.names import PRIVATE_SUFFIX
from awayrun.git.repository import GITLINK_MODE, Repository, careful_git, locate, update_entries
from awayrun.system.files import DRAFT_SUFFIX
from awayrun.text.characters import some_of


def left_in(worktree: str, armed_at: float) -> str:
    """Describe what exists only in the worktree, or return "" if nothing does.

    Ignored files from before `armed_at` are the bootstrap's, and do not count.
    """
    if not (location := locate(worktree)):
        return "files that git no longer tracks" if os.listdir(worktree) else ""
    if operation := operation_in(location.git_dir):
        return f"a {operation} in progress"
    git = careful_git(worktree)
    listing = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none")
    entries = git.fields(
        "--no-optional-locks", "status", "--porcelain", "--no-renames", "-z", *listing
    )
    index = [line.split(None, 4) for line in git.fields("ls-files", "-z", "-v", "--stage")]
    edits = [e[3:] for e in entries if e[:2] != "!!" and not (e[:2] == "??" and _is_litter(e[3:]))]
    edits += [
        path
        for tag, _, blob, _, path in index
        # The operator has told git to overlook these files.
        if tag != "H"
        and os.path.isfile(f"{worktree}/{path}")
        and git.text("hash-object", "--", path) != blob
    ]
    if edits:
        return f"uncommitted edits to {some_of(edits)}"
    ignored = (entry[3:] for entry in entries if entry[:2] == "!!")
    if newer := [path for path in ignored if _has_newer_file(worktree, path, armed_at)]:
        return f"ignored files that arming did not make: {some_of(newer)}"
    if commit := _only_here(git, "HEAD", "--glob=refs/worktree", "--not", "--branches", "--tags"):
        return f"commit {commit}, which is on no branch; keep it with `git branch NAME {commit}`"
    for _, mode, _, _, path in index:
        is_filled = mode == GITLINK_MODE and locate(f"{worktree}/{path}")
        if is_filled and (commit := _only_here(Git(f"{worktree}/{path}"), "--all", "--not")):
            return f"commit {commit} in the submodule {path}, which no remote has"
    return ""


def _only_here(git: Git, *revisions: str) -> str:
    return git.text("rev-list", "-1", "--abbrev-commit", *revisions, "--remotes", "--")


def _is_litter(path: str) -> bool:
    return is_cache(path) or DRAFT_SUFFIX in path


def _has_newer_file(worktree: str, top: str, moment: float) -> bool:
    for path in disk.walk(worktree, top.rstrip("/")):
        if not path.endswith("/") and not _is_litter(path):
            found = os.lstat(f"{worktree}/{path}")
            # Moving a file here changes only its ctime. So does linking to it from a lane.
            if max(found.st_mtime, found.st_ctime if found.st_nlink == 1 else 0) > moment:
                return True
    return False


def edits_in_lane(repository: Repository, lane: str, tip: str, last_event_at: float) -> str:
    """Return a commit of what the operator has changed in a lane since we last used it, or "".

    The report tells them how to resume an agent's session there.
    """
    private = lane + PRIVATE_SUFFIX
    if not (disk.is_folder(lane) and (filled_at := files.modified_at(f"{private}/index"))):
        return ""
    os.makedirs(repository.private, exist_ok=True)
    disk.copy_index(f"{private}/index", index := f"{repository.private}/lane-index")
    # Agents can write the lane's own `.git`, so it is never read.
    git, since = repository.git_in(lane, index), max(filled_at, last_event_at)
    listed = git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    paths = (path for path in listed if disk.has_file(lane, path) and not _is_litter(path))
    edited = [path for path in paths if os.lstat(f"{lane}/{path}").st_mtime > since]
    if not edited:
        return ""
    before = repository.commit(git.text("write-tree"), tip, "The lane as the night left it")
    update_entries(git, edited, [])
    return repository.commit(git.text("write-tree"), before, "Edits in a lane")
