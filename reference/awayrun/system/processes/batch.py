"""Command lines for Windows `.cmd` shims, such as npm's `claude.cmd`."""

import errno
import re
from collections.abc import Sequence

# cmd.exe has no escape for `%` here. An empty substring after it stops `%NAME%` from forming.
LITERAL_PERCENT = "%%cd:~,%"


def batch_line(interpreter: str, argv: Sequence[str]) -> str:
    """cmd.exe reads a shim's arguments, so Python's usual quoting would let `&` run things."""
    return f'"{interpreter}" /d /e:on /v:off /s /c "{" ".join(map(_quoted, argv))}"'


def _quoted(word: str) -> str:
    if "\n" in word or "\r" in word:
        raise OSError(errno.EINVAL, "a .cmd file cannot take an argument with a line break")
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", LITERAL_PERCENT) + '"'
