"""Parses Markdown into a tree of headings and list items that knows each one's lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from awayrun.queue.plans.wording import CRITERIA, FIELD, PROSE, Label, label_of, subject_of
from awayrun.queue.row import has_check_clause
from awayrun.text.markdown import CHECKBOX, FENCE, LineKind, classify, split_code

# These levels come after those of the six headings.
BOLD_TASK = 7  # A line such as "**Task 2: Export**".
CAPTION = 8  # A line such as "Acceptance criteria:", which covers only the lists that follow it.
ITEM = 9
MAX_CAPTION_CHARS = 100
NUMBER = re.compile(r"(\d{1,9})[.)](?:\s+|(?=\[))")
BULLETED = re.compile(r"[-*+•]\s+(?![-*\s]*$)")  # A rule such as "* * *" is not.
UNQUOTED_SPACE = re.compile("('[^']*'|\"[^\"]*\")|\u00a0")
HEADING_BOX = re.compile(r"\[(?P<mark>[ xX~!✓-])\]\s+")
# Only the blocks are parsed, since a task keeps its text as it was written.
PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
PARSER.enable("table").disable(["code", "reference", "inline", "text_join"])


@dataclass(eq=False)
class Node:
    level: int  # The document is 0.
    start: int
    stop: int
    body_start: int  # The line after its title.
    title: str = ""
    mark: str | None = None  # What its box holds, if it has one.
    mark_span: tuple[int, int] = (0, 0)
    is_starred: bool = False  # Its box is `[ ]*`.
    number: str = ""  # Its number in an ordered list.
    children: list["Node"] = field(default_factory=list)

    @cached_property
    def label(self) -> Label:
        return label_of(self.title)

    @cached_property
    def subject(self) -> str:
        return subject_of(self.title)

    @property
    def is_box_item(self) -> bool:
        return self.level == ITEM and self.mark is not None

    @cached_property
    def is_prose(self) -> bool:
        """Return whether this is a section that explains the work, and does not list it."""
        if self.level == ITEM or self.label.is_task or self.label.is_phase:
            return False
        return bool(PROSE.fullmatch(self.subject) or CRITERIA.fullmatch(self.subject))

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()


class Field(NamedTuple):
    """A line such as "**Status**: open"."""

    name: str  # In lower case.
    value: str
    line: int
    column: int  # Where its value starts.


class Document:
    def __init__(self, texts: Sequence[str]) -> None:
        self.lines = _without_comments(_with_nested_fences(texts))
        self.kinds = [kind for kind, _ in classify(self.lines)]
        for index, line in enumerate(self.lines):
            if not line.isascii() and self.kinds[index] == "text" and not has_check_clause(line):
                self.lines[index] = _with_plain_spaces(line)
        self.root = _outline(self.lines, self.kinds)

    def fields(self, indexes: Iterable[int]) -> Iterator[Field]:
        for index in indexes:
            if self.kinds[index] == "text" and (found := FIELD.match(self.lines[index])):
                yield Field(found["name"].lower(), found["value"], index, found.start("value"))

    def fields_above_work(self, node: Node) -> Iterator[Field]:
        """Yield the node's fields that stand above its subheadings and boxes."""
        inner = (n for n in node.children if n.level < CAPTION or n.mark is not None)
        return self.fields(range(node.body_start, next((n.start for n in inner), node.stop)))


def _with_nested_fences(texts: Sequence[str]) -> list[str]:
    """Return the lines without endings, and with longer fences around Markdown that holds code.

    CommonMark would end the outer block at the inner one's end, and let the example's headings out.
    """
    lines = [text.rstrip("\r\n") for text in texts]
    opened: list[tuple[int, str, bool]] = []  # The line, its fence, and whether it holds Markdown.
    inner: dict[int, str] = {}
    for index, line in enumerate(lines):
        fence = FENCE.match(text := line.strip())
        if not fence or (opened and not text.startswith(opened[-1][1])):
            continue
        language = text[fence.end() :].strip()
        if not opened or (language and opened[-1][2]):
            if opened:
                inner[opened[0][0]] = fence[1]
            opened.append((index, fence[1], language in ("md", "markdown")))
        elif not language and (start := opened.pop()[0]) in inner:
            for end in (start, index):
                lines[end] = lines[end].replace(inner[start][0], inner[start] + inner[start][0], 1)
    return lines


def _with_plain_spaces(line: str) -> str:
    """Replace the no-break spaces that pasting leaves, except those that a command quotes."""
    parts = split_code(line)
    parts[::2] = [prose.replace("\u00a0", " ") for prose in parts[::2]]
    parts[1::2] = [UNQUOTED_SPACE.sub(lambda found: found[1] or " ", code) for code in parts[1::2]]
    return "".join(parts)


def _without_comments(lines: list[str]) -> list[str]:
    """Return the lines with comments and front matter made blank."""
    texts = list(lines)
    in_comment = False
    for index, (kind, text) in enumerate(classify(lines)):
        in_comment = text.startswith("<!--") if kind == "opening" else in_comment
        if kind == "comment" or (in_comment and kind in ("opening", "closing")):
            texts[index] = ""
    if texts[:1] == ["---"] and "---" in texts[1:] and re.match(r"[\w-]+:", texts[1]):
        end = texts.index("---", 1) + 1
        if not any(CHECKBOX.match(text.strip()) for text in texts[:end]):
            texts[:end] = [""] * end
    return texts


def _outline(lines: list[str], kinds: list[LineKind]) -> Node:
    root = Node(0, 0, len(lines), 0)
    tokens = PARSER.parse("\n".join(_tidied(lines, kinds)))
    trail, quote_depth = [root], 0
    for index, token in enumerate(tokens):
        quote_depth += token.nesting if token.tag == "blockquote" else 0
        if quote_depth:
            continue
        if token.type == "list_item_close":
            trail.pop()
        elif token.type == "list_item_open":
            trail[-1].children.append(_item(lines, tokens[index : index + 2]))
            trail.append(trail[-1].children[-1])
        elif token.level == 0 and token.map and token.tag not in ("ul", "ol", "code"):
            if trail[-1].level == CAPTION:
                trail.pop().stop = token.map[0]
            for node in _headings(lines, tokens[index : index + 2]):
                # A writer who skips a level does not mean to put "Task 1" under "Overview".
                is_a_task = node.label.word == "task" and node.level < BOLD_TASK
                while trail[-1].level >= node.level or (is_a_task and _is_plain_prose(trail[-1])):
                    trail.pop().stop = node.start
                trail[-1].children.append(node)
                trail.append(node)
    for node in root.descendants():
        while node.stop > node.body_start and not lines[node.stop - 1].strip().strip("-*_"):
            node.stop -= 1
    return root


def _is_plain_prose(node: Node) -> bool:
    return node.level > 1 and node.is_prose


def _tidied(lines: list[str], kinds: list[LineKind]) -> Iterator[str]:
    """Yield the lines such that CommonMark nests them as their author saw them.

    People indent by any amount and leave out bullets, so each item gets a bullet and two spaces.
    """
    widths: list[int] = []  # How far each open item is indented.
    indent, follows_text = "", False
    for line, kind in zip(lines, kinds, strict=True):
        text = line.lstrip()
        if text and kind in ("text", "opening"):
            width = len(line[: len(line) - len(text)].replace("\u3000", "  ").expandtabs(4))
            is_item = CHECKBOX.match(text) or NUMBER.match(text) or BULLETED.match(text)
            outer = [each for each in widths if each + 2 <= width]
            indent = "  " * len(outer)
            if is_item:
                widths, text = [*outer, width], "- item"
            elif not follows_text or text.startswith(("#", "```", "~~~")):
                widths = outer
        follows_text = bool(text) and kind == "text"
        yield "" if kind == "code" else indent + text


def _item(lines: list[str], tokens: list[Token]) -> Node:
    assert tokens[0].map, "the parser gives each block its lines"
    start, stop = tokens[0].map
    line = lines[start]
    text = line.lstrip()
    box, number = CHECKBOX.match(text), NUMBER.match(text)
    node = Node(ITEM, start, stop, start + 1, number=number[1] if number else "")
    first = text[marker.end() :] if (marker := box or number) else text[1:]
    if box:
        opening = line.index("[") + 1
        node.mark, node.mark_span = box["mark"].strip().lower(), (opening, line.index("]", opening))
        if star := re.match(r"\\?\*\s", line[node.mark_span[1] + 1 :]):
            node.is_starred, first = True, first[star.end() :]
    wrapped = tokens[1].map[1] if tokens[1].type == "paragraph_open" and tokens[1].map else 0
    while node.body_start < wrapped and not FIELD.match(lines[node.body_start]):
        node.body_start += 1
    node.title = " ".join(map(str.strip, [first, *lines[start + 1 : node.body_start]])).strip()
    return node


def _headings(lines: list[str], tokens: list[Token]) -> Iterator[Node]:
    """Yield the block if it is a heading, or the lines of a paragraph that serve as headings."""
    assert tokens[0].map
    start, stop = tokens[0].map
    if tokens[0].type == "heading_open":
        node = Node(int(tokens[0].tag[1]), start, len(lines), stop, tokens[1].content)
        node.title = " ".join(node.title.split())
        box = HEADING_BOX.search(lines[start])
        if box and not label_of(node.title.replace(box[0], "", 1)).is_phase:
            node.title = node.title.replace(box[0], "", 1)
            node.mark, node.mark_span = box["mark"].strip().lower(), box.span("mark")
        yield node
    elif tokens[0].type == "paragraph_open":
        for index in range(start, stop):
            text = lines[index].strip()
            is_bold = re.fullmatch(r"\*\*[^*]+\*\*(?:\W*| \(.*\):?)", text)
            is_caption = index == stop - 1 and (is_bold or text.rstrip("*_").endswith(":"))
            if is_bold and label_of(text).id:
                yield Node(BOLD_TASK, index, len(lines), index + 1, text)
            elif is_caption and len(text) <= MAX_CAPTION_CHARS:
                yield Node(CAPTION, index, len(lines), index + 1, text)
