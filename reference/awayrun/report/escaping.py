"""Outside text inside Markdown. It gets as few backslashes as keep it text."""

import re

from awayrun.core.text.markdown import BACKTICKS, as_code
from awayrun.report.wording import plain, visible

_SUSPECT = re.compile(r"[\\`*_~<&\[\]@]|://|www\.")
_MARKUP = re.compile(
    r"(?P<code>(?<!`)`[^`]+`(?!`))"
    # Renderers make links of bare addresses, but not in code.
    r"|(?P<address>(?<!\S)(?=\S*?(?:://|www\.|\w@\w))[^\s`]++(?!\S))"
    r"|[`*]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|(?<=\S)~|~(?=~)|<(?! )|&(?=#?\w+;)"
    r"|\[(?=\[)|\](?=[(\[:]|$)|:(?=//)|(?<=www)\.|(?<=\w)@"
)
_BLOCK_MARK = re.compile(r"^(\d*)([-+#>=|~.):\[])")


def text(words: str) -> str:
    """For the middle of a line, with a space or a word on either side."""
    words = plain(words)
    return _MARKUP.sub(_defused, words) if _SUSPECT.search(words) else words


def _defused(found: re.Match[str]) -> str:
    if found["code"]:
        return found[0]
    return f"`{found[0]}`" if found["address"] else f"\\{found[0]}"


def code(words: str) -> str:
    words = plain(words, len(words))
    return as_code(words or " ") if "`" in words or not words else f"`{words}`"


def quotation(block: str) -> str:
    """Paragraphs inside a block quote that they cannot leave."""
    lines = filter(None, map(text, block.splitlines()))
    return "\n>\n".join("> " + _BLOCK_MARK.sub(r"\1\\\2", line) for line in lines)


def fenced(block: str, indent: str) -> list[str]:
    fence = "`" * max(3, 1 + max(map(len, BACKTICKS.findall(block)), default=0))
    return [indent + line for line in (f"{fence}text", *visible(block).split("\n"), fence)]
