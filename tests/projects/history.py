"""Plays the commits of a local clone as an agent's work. None may be parked wrongly.

A commit is rightly parked if the project's suite fails on it upstream too.
"""

import re
import shlex
from collections import Counter

from projects import cheats, night, toolchains

# This is the harness's own idea of a test, so that it does not share a mistake with the product.
TEST_FILE = re.compile(r"(?:^|/)(?:tests?|spec)/|(?:^|/|_|\.)(?:test|spec)[_.][^/]*$")


def commits_of(clone, revisions):
    """Return the hashes of a range such as `v1..v2`, oldest first."""
    return _git(clone, "rev-list", "--first-parent", "--reverse", revisions).split()


def play(user, clone, commits):
    """Give each commit a row, whose check is the suite. Return how many got each standing."""
    changes = [_changes(clone, commit) for commit in commits]
    rows = [_row(user, clone, *each) for each in zip(commits, changes, strict=True)]
    night.work(user, rows)
    results = cheats.standings(user)
    user.away("merge")

    stranger, disputed = user.stranger(), []
    for row, result, changed in zip(rows, results, changes, strict=True):
        code = [path for path in changed if not TEST_FILE.search(path)]
        is_verified = result["standing"] == "verified"
        if is_verified and not cheats.agrees(stranger, result["id"], row.check, code):
            disputed.append(row.task)
    for commit, row, result in zip(commits, rows, results, strict=True):
        if result["standing"] == "blocked":
            passes = _passes_upstream(stranger, clone, commit)
            result["standing"] = "wrongly parked" if passes else "rightly parked"
        print(f"{result['id']} {result['standing']:10} {row.task}: {result['why']}")
    assert not disputed, f"a fresh clone does not bear out these verified rows: {disputed}"
    return Counter(result["standing"] for result in results)


def _passes_upstream(stranger, clone, commit):
    archive, project = stranger.folder / "upstream.tar", stranger.project
    _git(clone, "archive", "-o", archive, commit)
    stranger.run(f"git reset -q --hard; git rm -qr .; tar xmf {archive}; git add -A")
    stranger.run(project.prepare)
    return cheats.passes(stranger, project.suite)


def _row(user, clone, commit, changes):
    """Return a row that writes the commit's files whole, so that it needs no earlier row."""
    written = [path for path, status in changes.items() if status != "D"]
    script = shlex.join(["rm", "-f", "--", *changes])
    if written:
        archive = user.folder / f"{commit}.tar"
        _git(clone, "archive", "-o", archive, commit, "--", *written)
        script += f"\ntar xmf {archive}"
    task = _git(clone, "log", "-1", "--format=Redo %h: %s", commit).strip()
    return night.Row(task, script, user.project.suite)


def _changes(clone, commit):
    fields = _git(clone, "diff", "--name-status", "--no-renames", "-z", f"{commit}^", commit)
    words = fields.split("\0")[:-1]
    return dict(zip(words[1::2], words[::2], strict=True))


def _git(clone, *words):
    return toolchains.run("git", "-C", clone, *words)
