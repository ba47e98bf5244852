"""Git's content filters, such as git-crypt, in the night's worktree and in lanes."""

import os
import re
import stat

from awayrun.errors import OperatorError
from awayrun.git import disk
from awayrun.git.command import Git, decode
from awayrun.git.disk import files

KEYS = "git-crypt/keys"
CRYPT_RULE = re.compile(r"^[ \t]*[^#\s].*[ \t]filter=(git-crypt\S*)", re.MULTILINE)


def copy_keys(source: str, target: str) -> None:
    """Copy git-crypt's keys from one git folder to another, since it looks only in its own."""
    for name in files.names(f"{source}/{KEYS}"):
        disk.make_parents(target, f"{KEYS}/")
        os.chmod(f"{target}/{KEYS}", stat.S_IRWXU)
        disk.put(target, f"{KEYS}/{name}", files.read(f"{source}/{KEYS}/{name}") or b"")


def require_working(worktree: str) -> None:
    """Raise an error unless files that change in this checkout can be committed safely."""
    git = Git(worktree)
    settings = dict(each.partition("\n")[::2] for each in git.fields("config", "--list", "-z"))
    plain = ("-h", "--no-color", "--no-line-number", "--no-column")
    rules = git.attempt("grep", *plain, "filter=", "--", ":(glob)**/.gitattributes")
    for name in CRYPT_RULE.findall(decode(rules.output)):
        if f"filter.{name}.clean" not in settings:
            raise OperatorError(
                "git-crypt is locked in this repository, so agents could not read its secret files,"
                " and new ones would be committed as plain text. Run `git-crypt unlock`. To work"
                f" without the key all the same, run `git config filter.{name}.clean cat`"
            )
    for key in settings:
        # Checking out has tried each filter in one direction. One file tries it in the other.
        if required := re.fullmatch(r"filter\.([\w-]+)\.required", key):
            listed = git.fields("ls-files", "-z", "--", f":(attr:filter={required[1]})")
            if path := next((each for each in listed if os.path.isfile(f"{worktree}/{each}")), ""):
                git.run("hash-object", "--", path)
