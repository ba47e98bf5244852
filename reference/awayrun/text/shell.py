"""Reads shell command lines without running them, and quotes words for a shell."""

import errno
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise

SEPARATORS = frozenset(("&&", "||", "|", ";", "&", "(", ")", "|&"))
# Between double quotes, these mean something to cmd.exe, PowerShell or Git Bash.
SPECIAL_IN_DOUBLE_QUOTES = frozenset('"“”„$`%!\\\n')
# cmd.exe has no escape for `%` here. An empty substring after it stops `%NAME%` from forming.
LITERAL_PERCENT = "%%cd:~,%"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# After one of these, where programs are found is no longer plain from the line.
OPAQUE = _words("cd pushd . source export eval set call if for while until case function { alias")
BUILTINS = _words(
    "! : [ [[ ] } true false test echo printf exit exec command type read unset trap wait umask"
    " ulimit time"
)
CMD_BUILTINS = _words("cls copy del dir echo erase exit md mkdir move rd rem ren rmdir type ver")

# These read all their input and always succeed.
VIEWERS = _words("tail tee cat")
READERS = _words("awk cat cd cut echo find git grep head jq less ls nl rg sed sort tail uniq wc")
GIT_NETWORK_VERBS = _words("clone fetch ls-remote pull push submodule")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def programs_of(line: str, for_cmd_exe: bool = False) -> list[str]:
    """Return the programs that the line surely runs. Raise ValueError for an unclosed quote."""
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
    """Return whether the line has pipes and each leads to a viewer such as `tail`."""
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
    """Return the first unquoted character that looks like a space but is none to the shell."""
    found = re.search(r"[^\S \t\n]", re.sub(r"'[^']*'|\"[^\"]*\"", "", line))
    return found[0] if found else ""


def words_of(line: str) -> Iterable[str]:
    """Return the line's words. Iterating raises ValueError for an unclosed quote."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    if re.search(r"\w\\\w", line):
        words.escape = ""  # The line holds a Windows path.
    return words


def quote(word: str, platform: str = sys.platform) -> str:
    """Quote a word in a command that the operator will paste.

    On Windows it suits cmd.exe, PowerShell and Git Bash where it can, and otherwise PowerShell.
    """
    if platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w:./][\w:./-]*|--[a-z][a-z-]*", word):
        return word
    if SPECIAL_IN_DOUBLE_QUOTES.isdisjoint(word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def is_batch(program: str) -> bool:
    """Return whether the program is a batch file, whose arguments pass through cmd.exe."""
    return program.lower().endswith((".cmd", ".bat"))


def batch_line(interpreter: str, argv: Sequence[str]) -> str:
    """Return the command line for a Windows .cmd file, quoted so that `&` runs nothing."""
    return f'"{interpreter}" /d /e:on /v:off /s /c "{" ".join(map(_batch_quoted, argv))}"'


def _batch_quoted(word: str) -> str:
    if "\n" in word or "\r" in word:
        raise OSError(errno.EINVAL, "a .cmd file cannot take an argument with a line break")
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", LITERAL_PERCENT) + '"'
