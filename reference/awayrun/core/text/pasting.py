"""Words in the commands that we print for the operator to paste."""

import re
import shlex
import sys

# Between double quotes, these mean something to cmd.exe, PowerShell or Git Bash.
SPECIAL_IN_DOUBLE_QUOTES = frozenset('"“”„$`%!\\\n')


def quote(word: str, platform: str = sys.platform) -> str:
    """On Windows, for all three of its shells where that can be done, and else for PowerShell."""
    if platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w:./][\w:./-]*", word):
        return word
    if SPECIAL_IN_DOUBLE_QUOTES.isdisjoint(word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
