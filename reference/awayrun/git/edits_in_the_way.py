"""Which of the operator's uncommitted files a landing would overwrite."""

from awayrun.errors import WorkspaceError
from awayrun.git import disk
from awayrun.git.command import Git, terminated
from awayrun.git.repository import GITLINK_MODE, Repository
from awayrun.ports.workspace import Candidate


def find(git: Git, repository: Repository, candidate: Candidate) -> tuple[str, ...]:
    """`git` works in the run's worktree, on a copy of its index."""
    trial = ("read-tree", "--dry-run", "-m", "-u", candidate.base, candidate.commit)
    # Git would overwrite an ignored file, and bring back a deleted one, without a word.
    untracked = _untracked(git.folder, candidate)
    deleted = any(
        status == "M" and not disk.mode_of(f"{git.folder}/{path}")
        for status, path in candidate.changes
    )
    if not (untracked or deleted or git.attempt(*trial).code):
        return ()
    edits = repository.edits(candidate.base, candidate.commit)
    submodules = tuple(f"{path}/" for path, edit in edits.items() if edit.old.mode == GITLINK_MODE)
    overlap = {path for path in untracked if not path.startswith(submodules)}
    overlap |= _edited(git, candidate)
    if not overlap and (answer := git.attempt(*trial)).code:
        raise WorkspaceError(f"git {' '.join(trial)}: {answer.complaint}")
    return tuple(sorted(overlap))


def _untracked(root: str, candidate: Candidate) -> set[str]:
    """What stands where a new file, or its folder, is to go."""
    deleted = {path for status, path in candidate.changes if status == "D"}
    found = set()
    for status, path in candidate.changes:
        if status != "A":
            continue
        for parent in disk.parents(path):
            if not disk.is_folder(f"{root}/{parent}"):
                if disk.mode_of(f"{root}/{parent}"):
                    found.add(parent)
                break
        else:
            if disk.mode_of(f"{root}/{path}"):
                found.update(each for each in disk.walk(root, path) if not each.endswith("/"))
    return found - deleted


def _edited(git: Git, candidate: Candidate) -> set[str]:
    changed = {path for _, path in candidate.changes}
    folders = {parent for path in changed for parent in disk.parents(path)}
    # The operator may have told git to overlook a file. Its edits are edits all the same.
    overlooked = [
        line[2:]
        for line in git.fields("ls-files", "-z", "-v")
        if line[0] != "H" and line[2:] in changed and disk.mode_of(f"{git.folder}/{line[2:]}")
    ]
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if overlooked else ():
        git.run("update-index", option, "-z", "--stdin", stdin=terminated(overlooked))
    # This also refreshes the index, so that a file that was only touched is no obstacle.
    listing = ("--porcelain", "-z", "--untracked-files=no", "--no-renames")
    dirty = (line[3:] for line in git.fields("status", *listing, "--ignore-submodules=all"))
    return {
        path
        for path in dirty
        if path in changed or path in folders or not changed.isdisjoint(disk.parents(path))
    }
