"""The operator's remotes. Only `away pr` uses this module, and nothing else pushes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from awayrun.errors import OperatorError
from awayrun.git.as_user import run_as_user
from awayrun.git.command import Git, decode

# This matches `https://user@host/path.git`, `ssh://git@host:22/path` and `git@host:path.git`.
_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://)?(?:[^/]*@)?(?P<host>[\w.-]{2,})"
    r"(?(scheme)(?P<port>:\d+)?/|:(?!//)/?)(?P<path>.+?)(?:\.git)?/?"
)


class Site(NamedTuple):
    """Where a repository is on the web."""

    scheme: str
    host: str
    path: str

    @property
    def address(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"


def site_of(url: str) -> Site | None:
    """Return a remote's site without any password, or None if the remote is a folder."""
    if not (found := _URL.fullmatch(url)):
        return None
    if found["scheme"] in ("http", "https"):
        return Site(found["scheme"], found["host"] + (found["port"] or ""), found["path"])
    return Site("https", found["host"], found["path"])


class Remotes:
    """The remote that has a base branch, and the one to push to. They differ with a fork."""

    def __init__(self, checkout: str, config: Mapping[str, str], base: str, named: str) -> None:
        self._checkout, self._config = checkout, config
        self.names = names = Git(checkout).text("remote").split()
        if named and named not in names:
            raise OperatorError(f"there is no remote {named}; see `git remote -v`")
        if not names:
            raise OperatorError("the repository has no remote; add one with `git remote add`")
        upstream = config.get(f"branch.{base}.remote", "")
        chosen = config.get(f"branch.{base}.pushremote"), config.get("remote.pushdefault")
        usual = "origin" if len(names) > 1 else names[0]
        self.push_to = next((n for n in (named, *chosen, upstream, usual) if n in names), "")
        if not self.push_to:
            raise OperatorError(f"say which remote is meant with --remote: {', '.join(names)}")
        self.target, self.base = self.push_to, base
        if upstream in names:
            self.target = upstream
            tracked = config.get(f"branch.{base}.merge", base)
            self.base = tracked.removeprefix("refs/heads/")

    def url(self, remote: str) -> str:
        return self._config.get(f"remote.{remote}.url", "")

    def site(self, remote: str) -> Site | None:
        return site_of(self.url(remote))

    def fetch_base(self) -> str:
        """Fetch the base branch, and return the ref that then holds it."""
        remote, ref = self.target, f"refs/remotes/{self.target}/{self.base}"
        if self.base not in self.heads(remote, self.base):
            raise OperatorError(
                f"{remote} has no branch {self.base} for a pull request to go into; push that"
                " first, or name another with --base"
            )
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        self._run("fetch", *options, "--", remote, f"+refs/heads/{self.base}:{ref}")
        return ref

    def heads(self, remote: str, pattern: str) -> dict[str, str]:
        """Return the commit of each of the remote's branches that match, by the branch's name."""
        lines = self._run("ls-remote", "--", remote, f"refs/heads/{pattern}").splitlines()
        return {ref.removeprefix("refs/heads/"): at for at, ref in map(str.split, lines)}

    def push(self, commits: Mapping[str, str], expected: Mapping[str, str]) -> None:
        """Put each branch at its commit, provided that it is still where it is expected."""
        leases = [f"--force-with-lease=refs/heads/{b}:{expected.get(b, '')}" for b in commits]
        moves = [f"{commit}:refs/heads/{branch}" for branch, commit in commits.items()]
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=check")
        self._run("push", *options, *leases, "--", self.push_to, *moves)

    def _run(self, *arguments: str) -> str:
        answer = run_as_user(self._checkout, "git", *arguments)
        if answer.code:
            said = f"{decode(answer.output)}{answer.complaint}"
            raise OperatorError(f"git {arguments[0]} failed:\n{said}")
        return decode(answer.output)
