"""Shows the morning report's Markdown in a terminal, as text without its marks.

Rich's own Markdown would break long commands across lines, which spoils them for pasting.
"""

import re
from typing import TextIO

from markdown_it import MarkdownIt
from rich.text import Text

from awayrun.report.terminal import open_console

# A line's indent with the mark of a list item or quotation, a heading's mark, and its words.
_LINE = re.compile(r"( *(?:[->](?: |$))?)(#+ )?(.*)")
_COMMAND = re.compile(r"[^`]+: (`+)(?:away|git|cd) .*\1")


def print_report(markdown: str, stream: TextIO | None = None) -> None:
    """Print what `markdown_of` wrote."""
    console, parser, fence = open_console(stream), MarkdownIt(), ""
    for line in markdown.partition("\n---\n")[2].strip().split("\n"):
        if fence and line.strip() == fence:
            fence = ""
        elif fence:
            console.print(Text(line, "dim"), soft_wrap=True)
        elif opening := re.fullmatch(r" *(```+)text", line):
            fence = opening[1]
        elif line.startswith("| "):
            name, *figures = line.strip("| ").split(" | ")
            console.print(name.ljust(18) + "".join(figure.rjust(12) for figure in figures))
        elif not line.startswith("|-") and (parts := _LINE.fullmatch(line)):
            start, heading, words = parts.groups()
            text = _styled(parser, words, "bold underline" if heading else "")
            is_whole = _COMMAND.fullmatch(words)
            for part in [text] if is_whole else text.wrap(console, console.width - len(start)):
                part.rstrip()
                console.print(Text(start) + part, soft_wrap=True)
                start = start.replace("-", " ")


def _styled(parser: MarkdownIt, words: str, style: str) -> Text:
    text, is_bold = Text(), False
    for token in parser.parseInline(words)[0].children or ():
        is_bold = {"strong_open": True, "strong_close": False}.get(token.type, is_bold)
        own = "cyan" if token.type == "code_inline" else "bold" * is_bold
        text.append(token.content, style or own)
    return text
