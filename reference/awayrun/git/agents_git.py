"""The .git in a lane: a shared clone with no remotes, for the agent's and the check's own use.

We only ever write it, and write it afresh each time that the lane changes hands.
"""

import os
import re
from collections.abc import Mapping

from awayrun.git import disk, filters
from awayrun.git.checkout import CACHE_RULES, Checkout
from awayrun.git.command import encode
from awayrun.git.disk import files

# What makes files and commits look as they do to the operator. No remotes or logins.
SHARED_SETTINGS = re.compile(
    r"(user|author|committer)\.(name|email)|filter\..+|extensions\.objectformat|core\.(attributes"
    r"file|autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|symlinks)"
    r"|diff\.git-crypt.*\.textconv"
)
OWN_SETTINGS = {
    "core.repositoryformatversion": "1",
    "core.bare": "false",
    "core.longpaths": "true",
    "core.usereplacerefs": "true",
    "commit.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.active": ".",
}
# An agent that was interrupted comes back for its stash and its own branches.
KEPT = {
    ".git": {"HEAD", "config", "index", "info", "lfs", "logs", "modules", "objects", "refs"},
    ".git/refs": {"heads", "stash"},
}


def write(
    checkout: Checkout,
    commit: str,
    branch: str,
    excludes: bytes = b"",
    replacements: Mapping[str, str] | None = None,
) -> None:
    """Put HEAD at `commit`, on `branch` unless that is empty.

    The lane's git reads each object in `replacements` as the one that it maps to.
    """
    replaced = "".join(f"{new} refs/replace/{old}\n" for old, new in (replacements or {}).items())
    folder, source = checkout.folder, checkout.repository.git_dir
    disk.make_parents(folder, ".git/refs/heads/")
    for parent, kept in KEPT.items():
        for name in set(os.listdir(f"{folder}/{parent}")) - kept:
            files.remove(f"{folder}/{parent}/{name}")
    contents = {
        "HEAD": encode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"),
        "config": _config(checkout.repository.config),
        "info/attributes": files.read(f"{source}/info/attributes") or b"",
        "objects/info/alternates": encode(f"{source}/objects\n".replace(os.sep, "/")),
        "packed-refs": _operators_refs(checkout) + encode(replaced),
    }
    if shallow := files.read(f"{source}/shallow"):
        contents["shallow"] = shallow
    if branch:
        contents[f"refs/heads/{branch}"] = encode(f"{commit}\n")
    for path, content in contents.items():
        disk.put(folder, f".git/{path}", content)
    write_excludes(checkout, excludes)
    filters.copy_keys(source, f"{folder}/.git")
    files.remove(f"{folder}/.git/refs/heads/{branch}.lock")
    disk.copy_index(checkout.index, f"{folder}/.git/index")


def write_excludes(checkout: Checkout, excludes: bytes) -> None:
    """Make the lane's git ignore caches, what the operator's git ignores, and `excludes`."""
    operators = files.read(f"{checkout.repository.git_dir}/info/exclude") or b""
    disk.put(checkout.folder, ".git/info/exclude", CACHE_RULES + operators + b"\n" + excludes)


def _operators_refs(checkout: Checkout) -> bytes:
    """As of the lane's creation. Builds take their version from tags; agents diff with main."""
    saved = f"{checkout.private}/refs"
    refs = files.read(saved)
    if refs is None:
        listing = ("--format=%(objectname) %(refname)", "refs/heads", "refs/tags")
        refs = checkout.repository.git.run("for-each-ref", *listing)
        files.write(saved, refs)
    return refs


def _config(operators: dict[str, str]) -> bytes:
    shared = {key: value for key, value in operators.items() if SHARED_SETTINGS.fullmatch(key)}
    lines = []
    for key, value in (shared | OWN_SETTINGS).items():
        heading, _, name = key.rpartition(".")
        section, _, subsection = heading.partition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return encode("\n".join(lines) + "\n")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
