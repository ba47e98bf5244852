"""Reads commits, and carries their changes to another tree as `git cherry-pick` would."""

import os
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from awayrun.errors import WorkspaceError
from awayrun.git.command import decode, encode
from awayrun.git.disk import files
from awayrun.git.repository import Repository, TreeEntry, set_entries
from awayrun.git.trees import Merged

LOG_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%ct", "%B")


class Author(NamedTuple):
    name: str
    email: str
    date: str  # Epoch seconds and a zone, as git stores them.

    @property
    def at(self) -> int:
        return int(self.date.partition(" ")[0] or 0)


class Logged(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    author: Author
    committed_at: int
    message: str
    paths: frozenset[str]  # Those that differ from the first parent.
    renames: Mapping[str, str]  # The old path of each renamed file, by its new path.

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def stamp(self) -> str:
        """Return what a commit has in common with its copies after a rebase or a cherry-pick."""
        return stamp_of(self.author, self.message)


def stamp_of(author: Author, message: str) -> str:
    return " ".join((author.date, message.partition("\n")[0]))


def read_log(repository: Repository, *revisions: str) -> list[Logged]:
    """Return the commits that `git rev-list` gives for these arguments, oldest first."""
    form = "--format=" + "".join(f"{field}%x00" for field in LOG_FIELDS)
    options = ("--no-commit-header", "--reverse", "--topo-order", "--date=raw", form)
    fields = decode(repository.git.run("rev-list", *options, *revisions, "--")).split("\0")[:-1]
    commits = []
    for start in range(0, len(fields), len(LOG_FIELDS)):
        name, tree, parents, *author, at, message = fields[start : start + len(LOG_FIELDS)]
        head = name.strip(), tree, tuple(parents.split()), Author(*author), int(at)
        commits.append(Logged(*head, message.strip(), frozenset(), {}))
    return _with_paths(repository, commits) if commits else []


def _with_paths(repository: Repository, commits: list[Logged]) -> list[Logged]:
    pairs = "".join(" ".join((each.id, *each.parents[:1])) + "\n" for each in commits)
    options = ("--stdin", "--always", "--root", "-r", "-z", "--name-status", "--find-renames")
    output = repository.git.run(
        "diff-tree", *options, "--ignore-submodules=none", stdin=encode(pairs)
    )
    paths: dict[str, set[str]] = {each.id: set() for each in commits}
    renames: dict[str, dict[str, str]] = {each.id: {} for each in commits}
    fields, commit = iter(decode(output).split("\0")[:-1]), ""
    for field in fields:
        if field in paths:
            commit = field
            continue
        paths[commit].add(path := next(fields))
        if field.startswith("R"):
            paths[commit].add(new_path := next(fields))
            renames[commit][new_path] = path
    return [c._replace(paths=frozenset(paths[c.id]), renames=renames[c.id]) for c in commits]


def pick(
    repository: Repository,
    before: str,
    after: str,
    onto: str,
    is_forced: bool = False,
    lists: Collection[str] = (),
) -> Merged:
    """Make to the tree `onto` the change from the tree `before` to the tree `after`.

    Git does the merge, so it follows renames and `.gitattributes`. It works in an empty folder,
    where it writes only the files that change. With `is_forced`, `after` wins conflicting lines.
    In the files that are `lists`, edits of neighbouring lines are no conflict.
    """
    if before == onto:
        return Merged(after)
    if after in (before, onto):
        return Merged(onto)
    folder = f"{repository.private}/picking"
    files.remove(folder)
    os.makedirs(folder)
    git = repository.git_in(folder, repository.load_index(onto))
    if "merge.directoryrenames" not in repository.config:
        # Git's default is to stop and ask whether a new file goes along with its renamed folder.
        git = git._replace(settings=(*git.settings, "merge.directoryRenames=true"))
    favour = ("--theirs",) if is_forced else ()
    answer = git.attempt("merge-recursive", *favour, before, "--", onto, after)
    if not answer.code:
        return Merged(git.text("write-tree"))
    unmerged: dict[str, list[TreeEntry]] = {}
    for line in git.fields("ls-files", "-z", "--unmerged"):
        header, _, path = line.partition("\t")
        unmerged.setdefault(path, []).append(TreeEntry(*header.split()[:2]))
    if unmerged:
        resolved = {
            path: entry
            for path, versions in unmerged.items()
            if path in lists and (entry := _merge_lines(repository, versions))
        }
        if conflicts := tuple(path for path in unmerged if path not in resolved):
            return Merged(onto, conflicts)
        set_entries(git, resolved.items())
        return Merged(git.text("write-tree"))
    raise WorkspaceError(f"git cannot merge: {answer.complaint or decode(answer.output).strip()}")


def _merge_lines(repository: Repository, versions: list[TreeEntry]) -> TreeEntry | None:
    """Merge a change that only rewrites lines in place, such as ticking a box, line by line."""
    if len(versions) != 3:
        return None
    base, ours, theirs = (
        repository.git.run("cat-file", "blob", each.id).split(b"\n") for each in versions
    )
    if len(base) != len(theirs):
        return None
    blocks = SequenceMatcher(None, base, ours, autojunk=False).get_opcodes()
    places = {
        start + offset: our_start + offset
        for _, start, stop, our_start, our_stop in blocks
        if stop - start == our_stop - our_start
        for offset in range(stop - start)
    }
    for number, (old, new) in enumerate(zip(base, theirs, strict=True)):
        if old != new:
            if number not in places or ours[places[number]] not in (old, new):
                return None
            ours[places[number]] = new
    return versions[1]._replace(id=repository.store(b"\n".join(ours)))
