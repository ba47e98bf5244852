"""Plays a night on a real project, from its download to `away merge`, and judges the outcome."""

import hashlib
import json
import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from projects import agents, mirror, toolchains
from projects.user import User

# The agent appends this, as a comment, to one of the lane's dependencies.
DEPENDENCY_EDIT = "edited-by-the-agent"


class Row(NamedTuple):
    task: str
    script: str  # What the agent runs, at the top of its lane.
    check: str
    lands: bool = True
    folder: str = ""  # The user adds the row from here.
    after: str = ""


@contextmanager
def prepared(project, keep=False):
    """Yield a user who has the project checked out, with its services up and its suite green."""
    # The sandbox hides /tmp, where no user keeps a home folder.
    folder = Path(tempfile.mkdtemp(prefix=f"awayrun-{project.name}-", dir="/var/tmp"))
    folder.chmod(0o755)
    with ExitStack() as stack:
        if keep:
            print(f"The user's home is kept in {folder}/home")
        else:
            stack.callback(_remove, folder)
        away = toolchains.install_away(folder / "away")
        url = stack.enter_context(mirror.serving(folder / "mirror", project))
        user = User(folder, project, away, url)
        agents.install_stub(user, {})
        user.check_out()
        port = "postgresql" in project.toolchains and stack.enter_context(user.postgresql())
        user.run(project.suite)
        assert not user.run("git status --porcelain"), "the project's entry must ignore these"
        if port:
            user.away("init", "--allow-port", port)
            user.run("git add -A && git commit -q --allow-empty -m 'Save the settings of away'")
        yield user


def usual_rows(project):
    """Return a right change, one that breaks the suite, a new version, and a change after it."""

    def addition(name, first="", after=""):
        script, check = (text.replace("NAME", name) for text in project.addition)
        return Row(f"Add {name}", first + script, check, folder=project.folder, after=after)

    edit = ""
    if project.dependency:
        comment = f"{'//' if project.dependency.endswith('.js') else '#'} {DEPENDENCY_EDIT}"
        edit = f'file={project.dependency}; test -f "$file"; echo "{comment}" >> "$file"\n'
    rows = [
        addition("dusk", edit),
        Row("Tidy up", f"{project.breakage}\necho done > tidied.txt", "test -f tidied.txt", False),
    ]
    if project.new_version:
        script, check = project.new_version
        script += f"\n{project.stale_lock[0]}"
        rows += [Row("Raise the version", script, check), addition("dawn", after="Q-03")]
    return rows


def work(user, rows, *options):
    """Queue the rows and work the night. Return each row as `away queue` shows it, by its id."""
    scripts = {f"Q-{number:02d}": row.script for number, row in enumerate(rows, 1)}
    agents.install_stub(user, scripts)
    for row in rows:
        after = ["--after", row.after] if row.after else []
        user.away("add", row.task, "--check", row.check, *after, folder=row.folder)
    if user.project.real_cli:
        green = agents.work_with_real_cli(user, scripts)
        assert green == {name for name, row in zip(scripts, rows, strict=True) if row.lands}
    else:
        agents.work_with_stub(user, *options)
    (queue,) = user.checkout.parent.glob("*-worktrees/*/my-projects/away/*/queue.md")
    return {row["id"]: row for row in json.loads(user.away("queue", queue, "--json"))}


def play(user):
    """Play the usual rows, and assert that the right ones, and only those, reach the user."""
    project, rows = user.project, usual_rows(user.project)
    before = _fingerprints(user)
    results = work(user, rows)

    after = _fingerprints(user)
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert not changed, f"the night altered the user's files: {sorted(changed)[:20]}"
    search = "grep -rlF --exclude-dir='*-worktrees' --exclude-dir=.claude --exclude-dir=.git"
    assert not user.run(f"{search} {DEPENDENCY_EDIT} ~", statuses=(0, 1))
    for row, result in zip(rows, results.values(), strict=True):
        if row.lands:
            assert (result["status"], result["attempts"]) == ("done", 1), result
        else:
            assert result["status"] == "blocked" and "suite" in result["evidence"].lower(), result
    assert f"{sum(row.lands for row in rows)} verified" in user.away("status")

    user.away("merge")
    assert user.run("git branch --show-current") == "main\n"
    assert not user.run("git ls-files .env")
    user.run(project.stale_lock[1])
    for row in rows:
        user.run(row.check, row.folder, statuses=(0,) if row.lands else (1,))
    user.run(project.suite)


def _fingerprints(user):
    """Return a digest of each file in the checkout and in the active virtual environment."""
    digests = {}
    for top in filter(None, [user.checkout, user.env.get("VIRTUAL_ENV")]):
        for folder, folders, files in os.walk(top):
            folders[:] = set(folders) - {".git"}
            for path in (Path(folder, name) for name in files):
                data = bytes(path.readlink()) if path.is_symlink() else path.read_bytes()
                digests[str(path)] = hashlib.sha256(data).digest()
    digests.pop(str(user.checkout / "queue.md"), None)  # `away add` writes it.
    return digests


def _remove(folder):
    toolchains.run("chmod", "-R", "u+w", folder)  # Go makes its module cache read-only.
    shutil.rmtree(folder)
