"""The packaged prompts, and how a repository replaces them."""

import os
import re
from collections.abc import Mapping
from functools import cache

from awayrun.ports.machine import Files
from awayrun.text.characters import decode

OVERRIDES = ".claude/away/prompts"  # In the operator's checkout, where no agent writes.

_PLACEHOLDER = re.compile(r"\{\{([A-Z_]+)\}\}")


def template(name: str, files: Files, repository: str) -> str:
    path = f"{repository}/{OVERRIDES}/{name}.md"
    own = files.read(path)
    return _packaged(name) if own is None else decode(own, path)


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a row which mentions a placeholder stays text."""
    parts = list(_split(text))
    parts[1::2] = [values.get(name, f"{{{{{name}}}}}") for name in parts[1::2]]
    return "".join(parts)


def section(title: str, body: str) -> str:
    """Nothing at all if there is no body."""
    return f"\n## {title}\n\n{body.strip()}\n" if body else ""


@cache
def _split(text: str) -> list[str]:
    return _PLACEHOLDER.split(text)


@cache
def _packaged(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.md"), encoding="utf-8") as file:
        return file.read()
