"""What can be told of a shell line without running it."""

import re
import shlex
from collections.abc import Iterable
from itertools import pairwise


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# After one of these, where programs are found is no longer plain from the line.
OPAQUE = _words("cd pushd . source export eval set call if for while until case function { alias")
BUILTINS = _words(
    "! : [ [[ ] } true false test echo printf exit exec command type read unset trap wait umask"
    " ulimit time"
)
CMD_BUILTINS = _words("cls copy del dir echo erase exit md mkdir move rd rem ren rmdir type ver")
SEPARATORS = frozenset(("&&", "||", "|", ";", "&", "(", ")", "|&"))

# These read all their input and always succeed.
VIEWERS = _words("tail tee cat")
READERS = _words("awk cat cd cut echo find git grep head jq less ls nl rg sed sort tail uniq wc")
GIT_NETWORK_VERBS = _words("clone fetch ls-remote pull push submodule")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def programs_of(line: str, for_cmd_exe: bool = False) -> list[str]:
    """It errs toward naming too few. ValueError if a quote is never closed."""
    programs: list[str] = []
    builtins = CMD_BUILTINS if for_cmd_exe else BUILTINS
    at_start = is_first = True
    previous = ""
    for word in words_of(line):
        if word in SEPARATORS:
            at_start, is_first = word != ")" and not previous.endswith("$"), False
        elif at_start and (word in OPAQUE or word.startswith("PATH=")):
            break
        elif at_start and word != "!" and not _ASSIGNMENT.match(word):
            at_start = False
            # An earlier command may build a program that is named by its path.
            is_sure = is_first or "/" not in word
            name = word.lower() if for_cmd_exe else word
            if is_sure and name not in builtins and re.fullmatch(r"[\w./+-]*\w", word):
                programs.append(word)
        previous = word
    return programs


def only_shows_output(line: str) -> bool:
    """It has pipes, and each leads to a program such as `tail`, which would hide a failure."""
    try:
        pairs = pairwise(words_of(line)) if "|" in line else ()
        readers = {following for word, following in pairs if word in ("|", "|&")}
    except ValueError:
        return False
    return bool(readers) and readers <= VIEWERS


def only_reads_files(line: str) -> bool:
    """Say whether each of its commands is one such as `cat` or `grep`, which only shows text."""
    try:
        words = [";", *words_of(line.strip().replace("\n", " ; "))]
    except ValueError:
        return False
    programs = {following for word, following in pairwise(words) if word in SEPARATORS}
    fetches = "git" in programs and not GIT_NETWORK_VERBS.isdisjoint(words)
    return programs - SEPARATORS <= READERS and not fetches


def odd_blank(line: str) -> str:
    """A pasted blank outside quotes that looks like a space, and is none to the shell."""
    found = re.search(r"[^\S \t\n]", re.sub(r"'[^']*'|\"[^\"]*\"", "", line))
    return found[0] if found else ""


def words_of(line: str) -> Iterable[str]:
    """Going through them raises ValueError if a quote is never closed."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    if re.search(r"\w\\\w", line):
        words.escape = ""  # A Windows path.
    return words
