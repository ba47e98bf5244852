"""Parses Markdown into a tree of headings and list items that knows each one's lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from markdown_it import MarkdownIt
from markdown_it.token import Token

from awayrun.queue.plans.wording import FIELD, Label, label_of, subject_of
from awayrun.text.markdown import CHECKBOX, classify

# These levels come after those of the six headings.
BOLD_TASK = 7  # A line such as "**Task 2: Export**".
CAPTION = 8  # A line such as "Acceptance criteria:", which covers only the lists that follow it.
ITEM = 9
MAX_CAPTION_CHARS = 100
NUMBER = re.compile(r"(\d{1,9})[.)](?:\s+|(?=\[))")
HEADING_BOX = re.compile(r"\[(?P<mark>[ xX~!✓-])\]\s+")
# People indent lists freely, so indentation never means code. Only blocks need parsing.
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

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def without_comments(lines: Sequence[str]) -> list[str]:
    """Return the lines without their endings, and with comments and front matter made blank."""
    texts = [line.rstrip("\r\n") for line in lines]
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


def outline_of(lines: list[str]) -> Node:
    root = Node(0, 0, len(lines), 0)
    tokens = PARSER.parse("\n".join(map(_tidied, lines)))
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
                while trail[-1].level >= node.level:
                    trail.pop().stop = node.start
                trail[-1].children.append(node)
                trail.append(node)
    for node in root.descendants():
        while node.stop > node.body_start and not lines[node.stop - 1].strip().strip("-*_"):
            node.stop -= 1
    return root


def _tidied(line: str) -> str:
    """Return the line such that CommonMark nests it as its author saw it.

    A box gets the bullet that it may lack. A number becomes a bullet, since what is indented less
    than a number is wide would fall out of its item.
    """
    text = line.lstrip()
    indent = line[: len(line) - len(text)].replace("\u3000", "  ").expandtabs(4)
    if CHECKBOX.match(text) or NUMBER.match(text) or re.match(r"[-*+•]\s+[^-*\s]|[-+•]\s+\*", text):
        text = "- item"
    return " " * len(indent) + text.rstrip()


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
