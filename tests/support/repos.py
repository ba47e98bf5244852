"""A real repository as arming leaves it: a main checkout, and a linked worktree on away/<date>."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from awayrun.git.branches import Branches

DATE = "2027-01-02"
BRANCH = f"away/{DATE}"
RUN_FOLDER = f"away-{DATE}-run"
NAME = "Operator"
EMAIL = "operator@example.com"

Edits = Mapping[str, str | bytes | None]  # None deletes the file.


class Repo(NamedTuple):
    main: Path
    worktree: Path
    run_dir: Path
    scratch: Path
    branch: str = BRANCH


def git(folder: Path | str, *arguments: str) -> str:
    """Plain git, as a person would run it."""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 0, f"git {' '.join(arguments)}: {done.stderr.decode()}"
    return done.stdout.decode(errors="surrogateescape").rstrip("\n")


def write(folder: Path | str, edits: Edits) -> None:
    for name, content in edits.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def files_in(folder: Path | str) -> dict[str, str]:
    """The text of every file, leaving out git's own."""
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.as_posix(): Path(folder, path).read_bytes().decode(errors="surrogateescape")
        for path in paths
        if ".git" not in path.parts
    }


def commit(folder: Path | str, edits: Edits, message: str = "Edit") -> str:
    """Commit these edits and whatever is staged. Returns the commit's id."""
    write(folder, edits)
    if edits:
        git(folder, "--literal-pathspecs", "add", "--force", "--", *edits)
    git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def make_checkout(folder: Path, files: Edits, *init_options: str) -> Path:
    """A repository with one commit on main, as it is before arming."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch=main", "--template=", *init_options)
    with (folder / ".git/config").open("a") as config:
        config.write(f"[user]\nname = {NAME}\nemail = {EMAIL}\n")
    commit(folder, files, "Start")
    return folder


def add_worktree(main: Path) -> Repo:
    """The night's worktree, its empty run folder and its scratch folder, beside `main`."""
    worktree = main.parent / f"{main.name}-away"
    Branches(str(main)).add_worktree(str(worktree), BRANCH, git(main, "branch", "--show-current"))
    repo = Repo(main, worktree, worktree / RUN_FOLDER, main.parent / f"{main.name}-scratch")
    repo.run_dir.mkdir(exist_ok=True)
    repo.scratch.mkdir()
    return repo


def make_repo(root: Path, files: Edits) -> Repo:
    """`files` are the first commit. Put the queue among them, under `RUN_FOLDER`, or write it."""
    return add_worktree(make_checkout(root / "project", files))
