"""Reads the parts of Markdown that queues and profiles need: code, fences, boxes and comments."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

BACKTICKS = re.compile("`+")
SIMPLE_SPAN = re.compile("(`[^`]+`)")
# Group 1 is the fence. Backticks with more backticks after them are a code span.
FENCE = re.compile(r"(`{3,}+(?!.*`)|~{3,}+(?!.*~~))")

BULLET = r"(?:[-*+]|\d+[.)])"
CHECKBOX = re.compile(
    rf"(?:{BULLET}\s*|(?=\[[ xX]+\]\s))\[ {{0,3}}(?P<mark>[^\]]?)\ufe0f? {{0,3}}\](?![(\[])\s*"
)

LineKind = Literal["text", "opening", "code", "comment", "closing"]


def split_code(text: str) -> list[str]:
    """Split the text into prose at even indexes and code spans, with backticks, at odd ones."""
    if "``" not in text:
        return SIMPLE_SPAN.split(text)
    runs = [run.span() for run in BACKTICKS.finditer(text)]
    closers: dict[int, int] = {}
    waiting: dict[int, int] = {}
    for start, end in runs:
        if end - start in waiting:
            closers[waiting[end - start]] = end
        waiting[end - start] = start
    parts: list[str] = []
    done = 0
    for start, _ in runs:
        if start >= done and start in closers:
            parts += text[done:start], text[start : closers[start]]
            done = closers[start]
    return [*parts, text[done:]]


def code_of(span: str) -> str:
    code = span.strip("`")
    return code[1:-1] if code[0] == code[-1] == " " and code.strip() else code


def as_code(code: str) -> str:
    """Return the code span that `code_of` turns back into `code`."""
    fence = "`" * (max(map(len, BACKTICKS.findall(code)), default=0) + 1)
    padding = " " if code[0] in "` " or code[-1] in "` " else ""
    return f"{fence}{padding}{code}{padding}{fence}"


def as_fenced(text: str) -> str:
    """Return the text between fences that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in BACKTICKS.findall(text))])
    return f"{fence}text\n{text}\n{fence}"


def classify(lines: Iterable[str]) -> Iterator[tuple[LineKind, str]]:
    """Yield each line's kind, which tells fenced code and comments apart, and its stripped text."""
    fence = ""
    in_comment = False
    for line in lines:
        text = line.strip()
        if in_comment:
            in_comment = "-->" not in text
            yield "comment" if in_comment else "closing", text
        elif fence:
            if text.startswith(fence) and not text.strip(fence[0]):
                fence = ""
            yield "code" if fence else "closing", text
        elif text.startswith("<!--"):
            in_comment = "-->" not in text
            yield "opening" if in_comment else "comment", text
        elif text.startswith(("```", "~~~")) and (opened := FENCE.match(text)):
            fence = opened[1]
            yield "opening", text
        else:
            yield "text", text
