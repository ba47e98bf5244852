"""The assignments of a shell file, read without running it."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import NamedTuple

from awayrun.errors import OperatorError

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
IGNORED = re.compile(rf"(?:[\s;]+|#.*|(?:set [-+][aeu]+|export(?: +{NAME})+) *(?=[;\n]|$))*")
KEY = re.compile(rf"(?:export[^\S\n]+)?({NAME})[^\S\n]*=")
END = re.compile(rf"[^\S\n]*(?:[;\n]|$)|[^\S\n]+(?:#|{NAME}=)")
PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>\W)"""
    r"""|(?P<plain>(?:\$\{[^}\n]*\}|[^\s'"\\;&|<>()]|\\\w)+|[^\S\n]+)""",
    re.S,
)
EXPANSION = rf"""\\([$`"\\\n])|\$({NAME})|\$\{{({NAME})(?::-([^}}$`]*))?\}}|(`|\$[^\s/]|\$$)"""


class Assignment(NamedTuple):
    value: str
    line: int


def read_assignments(text: str, path: str, environ: Mapping[str, str]) -> dict[str, Assignment]:
    """Of two for one key the later counts. No error quotes a value: it could be a secret."""
    text = re.sub(r"\r\n?", "\n", text)
    found: dict[str, Assignment] = {}
    variables = ChainMap[str, str]({}, dict(environ))
    position, counted, line = 0, 0, 1
    while True:
        ignored = IGNORED.match(text, position)
        assert ignored, "it matches the empty text"
        if (position := ignored.end()) == len(text):
            return found
        line, counted = line + text.count("\n", counted, position), position
        key = KEY.match(text, position)
        if not key:
            raise OperatorError("expected KEY=value; this file is read, never run", path, line)
        try:
            value, position = _read_value(text, key.end(), variables)
        except ValueError as error:
            raise OperatorError(f"{key[1]} {error}", path, line) from None
        variables[key[1]] = value
        found[key[1]] = Assignment(value, line)


def quote(value: str) -> str:
    return "'" + value.replace("'", "'\\''") + "'"


def expand_home(path: str, environ: Mapping[str, str]) -> str:
    if path != "~" and not path.startswith(("~/", "~\\")):
        return path
    home = environ.get("HOME") or environ.get("USERPROFILE")
    if not home:
        raise ValueError("starts with ~, but HOME is not set; write the whole path")
    return home + path[1:]


def _read_value(text: str, position: int, variables: Mapping[str, str]) -> tuple[str, int]:
    # Not shlex: it cannot tell which `$` was quoted, and it ends a word at any `#`.
    pieces: list[str] = []
    start, has_bare_space = position, False
    while not (end := END.match(text, position)):
        piece = PIECE.match(text, position)
        if not piece:
            if text[position] in "'\"":
                raise ValueError("has a quote that is never closed")
            raise ValueError(_needs_a_shell(text[position]))
        position = piece.end()
        if piece["single"] is not None:
            pieces.append(piece["single"])
        elif piece["escaped"]:
            pieces.append(piece["escaped"].strip("\n"))
        elif piece["double"] is not None:
            pieces.append(_expand(piece["double"], variables))
        elif pieces:
            has_bare_space |= piece["plain"].isspace()
            pieces.append(_expand(piece["plain"], variables))
        elif piece["plain"][0] in "‘’“”":
            raise ValueError("is in curly quotes; use straight ones")
        elif not piece["plain"].isspace():
            pieces.append(expand_home(_expand(piece["plain"], variables), variables))
    # Plain words are taken together, but a command would lose its own quotes or assignments.
    if has_bare_space and (end[0].endswith("=") or re.search("['\"]", text[start:position])):
        raise ValueError("has spaces; put the whole value in quotes")
    return "".join(pieces), position


def _expand(text: str, variables: Mapping[str, str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        escaped, name, braced, fallback, other = found.groups()
        if escaped:
            return escaped.strip("\n")
        if other:
            raise ValueError(_needs_a_shell(other[0]))
        name = name or braced
        if fallback is not None:
            return variables.get(name) or fallback
        if name not in variables:
            raise ValueError(f"uses ${name}, which is not set; set it, or use single quotes")
        return variables[name]

    return re.sub(EXPANSION, replacement, text) if re.search(r"[$`\\]", text) else text


def _needs_a_shell(mark: str) -> str:
    return (
        f"needs a shell for its {mark}, and this file is read, never run; "
        "write the value itself, in single quotes"
    )
