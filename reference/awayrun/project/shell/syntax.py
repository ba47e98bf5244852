"""Splits a shell line into pipelines and commands, and remembers where each stands in the text."""

import re
import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_NESTING = 30
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done"}
_CONDITION_STARTS = ("if", "elif", "while", "until")
_UNSUPPORTED = ("case", "function", "select", "coproc")
_LIST_OPERATORS = ("&&", "||", ";", "&", "\n")
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#.*)?")
_REDIRECTION = re.compile(r"(?:\d*+(?:<<<|<<|>>|[<>][&|]?)|&>>?)(?!\()")
_OPERATOR = re.compile(r"&&|\|[|&]?|[;&\n()]")
_TEST = re.compile(r"\[\[\s.*?\s\]\]", re.S)
_ENDS = {"'": "'", "$'": "'", '"': '"', "`": "`", "${": "}"}


class UnsupportedSyntaxError(ValueError):
    """The text is not valid shell, or it has a `case`, a function or a here-document."""


@dataclass
class Stage:
    """One command of a pipeline. A group, a loop or an `if` has a body instead of words."""

    start: int
    end: int
    words: list[str] = field(default_factory=list)
    redirections: list[str] = field(default_factory=list)
    keyword: str = ""
    body: list["Pipeline"] = field(default_factory=list)
    pipes_errors: bool = False  # It is followed by `|&`.


@dataclass
class Pipeline:
    stages: list[Stage]
    negation: int | None  # Where its `!` stands.
    is_condition: bool  # It stands after `if`, `elif`, `while` or `until`.
    operator: str  # The `&&`, `||`, `;` or `&` that follows it.


class _Token(NamedTuple):
    text: str
    start: int
    end: int
    kind: str


def parse(text: str) -> list[Pipeline]:
    """Return the pipelines at the top level. Substitutions such as `$(a | b)` stay plain words."""
    return _pipelines(_tokens(text)[::-1], "", 0)


def _pipelines(tokens: list[_Token], opener: str, depth: int) -> list[Pipeline]:
    """Take pipelines off the end of `tokens`, up to the word that closes `opener`."""
    if depth > MAX_NESTING:
        raise UnsupportedSyntaxError("groups are nested too deeply")
    found, negation, is_condition = [], None, opener in _CONDITION_STARTS
    while tokens[-1].text != _CLOSERS.get(opener, ""):
        text = tokens[-1].text
        if text in ("then", "elif", "else", "do"):
            is_condition = tokens.pop().text == "elif"
        elif text == "!":
            negation = tokens.pop().start
        elif text in ("\n", "time"):
            tokens.pop()
        else:
            stages = [_stage(tokens, depth)]
            while tokens[-1].text in ("|", "|&"):
                stages[-1].pipes_errors = tokens.pop().text == "|&"
                while tokens[-1].text == "\n":
                    tokens.pop()
                stages.append(_stage(tokens, depth))
            operator = tokens.pop().text if tokens[-1].text in _LIST_OPERATORS else ";"
            found.append(Pipeline(stages, negation, is_condition, operator))
            negation = None
    return found


def _stage(tokens: list[_Token], depth: int) -> Stage:
    first = tokens[-1]
    stage = Stage(first.start, first.end)
    if first.text in _CLOSERS:
        stage.keyword = tokens.pop().text
        stage.body = _pipelines(tokens, stage.keyword, depth + 1)
        stage.end = tokens.pop().end
    elif first.kind == "operator" or first.text in _UNSUPPORTED:
        raise UnsupportedSyntaxError(f"unexpected {first.text or 'end'!r}")
    while tokens[-1].kind == "redirection" or (tokens[-1].kind == "word" and not stage.keyword):
        token = tokens.pop()
        if token.kind == "word":
            stage.words.append(_unquoted(token.text))
        elif tokens[-1].kind == "word" and token.text.lstrip("0123456789") != "<<":
            operator, token = token.text, tokens.pop()
            stage.redirections.append(operator + token.text)
        else:
            raise UnsupportedSyntaxError(f"unsupported redirection {token.text!r}")
        stage.end = token.end
    if tokens[-1].text == "(":
        raise UnsupportedSyntaxError("functions and arrays are not supported")
    return stage


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word)) if re.search("['\"]", word) else word
    except ValueError:
        return word


def _tokens(text: str) -> list[_Token]:
    tokens, end = [], 0
    while (blanks := _BLANKS.match(text, end)) and (start := blanks.end()) < len(text):
        if text.startswith("((", start):
            kind, end = "word", _end_of_quote(text, start + 1, "(", 0)
        elif found := _REDIRECTION.match(text, start):
            kind, end = "redirection", found.end()
        elif found := _OPERATOR.match(text, start):
            kind, end = "operator", found.end()
        elif found := _TEST.match(text, start):
            kind, end = "word", found.end()
        else:
            kind, end = "word", _end_of_word(text, start)
        tokens.append(_Token(text[start:end], start, end, kind))
    return [*tokens, _Token("", len(text), len(text), "operator")]


def _end_of_word(text: str, at: int) -> int:
    while at < len(text):
        if opener := _opener(text, at, ("$(", "<(", ">(", *_ENDS)):
            at = _end_of_quote(text, at + len(opener), opener, 0)
        elif text[at] in " \t\n;&|()<>":
            break
        else:
            at += 2 if text[at] == "\\" else 1
    return min(at, len(text))


def _end_of_quote(text: str, at: int, opener: str, depth: int) -> int:
    """Return the position after the end of a quotation or a substitution."""
    nested = {"'": (), "$'": (), "`": (), '"': ("$(", "${", "`")}.get(opener, ("(", *_ENDS))
    while at < len(text) and depth <= MAX_NESTING:
        if text[at] == _ENDS.get(opener, ")"):
            return at + 1
        if inner := _opener(text, at, nested):
            at = _end_of_quote(text, at + len(inner), inner, depth + 1)
        else:
            at += 2 if text[at] == "\\" and opener != "'" else 1
    raise UnsupportedSyntaxError(f"{opener} is never closed")


def _opener(text: str, at: int, openers: tuple[str, ...]) -> str:
    if not text.startswith(openers, at):
        return ""
    return next(opener for opener in openers if text.startswith(opener, at))
