"""The "Away run" section of a project's profile, and the test commands in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from awayrun.text.markdown import classify, code_of, split_code

SECTION_TITLE = r"(?i)\baway[\s_-]?runs?\b|無人自動実行"
ABOUT_TESTS = r"(?i)(?<![a-z])(test(s|ing)?|suites?)(?![a-z])|テスト"
PLAINLY_TEST_COMMANDS = r"(?i)test[ -]commands?|テストコマンド"
# These outweigh a mention of tests: a command taken by mistake would be run unattended.
ABOUT_OTHER_THINGS = (
    r"(?i)\b(discover\w*|sources|approved|allowed (work|class\w*)|classes|tier|"
    r"add(ing)?|writ(e|ing)|gaps?)\b|探索|発見|承認|追加"
)
FORBIDDING = (
    r"(?im)\b(never|avoid|forbidden|skip|except|(not|don.t)( (be )?(run|used?|allowed)|\W*$))"
    r"|禁止|しない"
)
NOT_A_COMMAND = r"[-\d]|[^\s]*/$|[A-Z_]+(=\S*)?$|(?!\./)[^\s]*\.(?!sh$|bat$|cmd$)\w+$|\S*\*\S*$"
# Headings rank from 1 to 6; a label holds until the next one of its rank or lower.
PARAGRAPH_RANK = 10
LIST_RANK = 20


class Label(NamedTuple):
    rank: int
    text: str


def away_section(profile: str) -> str:
    """Without its heading. Empty if there is none."""
    lines = re.split(r"\r\n?|\n", profile)
    headings = list(_headings(lines))
    matching = [(n, label) for n, label in headings if re.search(SECTION_TITLE, label.text)]
    if not matching:
        return ""
    # A title such as "Workflow, away runs included" yields to the section itself.
    start, title = min(matching, key=lambda found: found[1].rank == 1)
    stop = next((n for n, label in headings if n > start and label.rank <= title.rank), len(lines))
    start += 1 if lines[start].lstrip().startswith("#") else 2
    return "\n".join(lines[start:stop]).strip("\n").rstrip()


def find_test_commands(section: str) -> tuple[str, ...]:
    """Code, in a block or in backticks, under a heading or label that is about tests."""
    lines = re.sub(r"[ \t]*\\\n\s*", " ", section).split("\n")
    headings = dict(_headings(lines))
    labels: list[Label] = []
    commands: list[str] = []
    for index, (kind, text) in enumerate(classify(lines)):
        if kind == "code" or (kind == "text" and _is_indented_code(lines[index], labels)):
            if _are_about_tests(labels) and not text.startswith("#"):
                commands.append(re.sub(r"^\$ |\s+# [^'\"]*$", "", text))
        elif kind == "text" and text:
            parts = split_code(text)
            label = headings.get(index) or Label(_rank(lines[index]), parts[0])
            labels = [outer for outer in labels if outer.rank < label.rank] + [label]
            commands += _inline_commands(parts, labels)
    return tuple(dict.fromkeys(filter(None, map(str.strip, commands))))


def _inline_commands(parts: list[str], labels: list[Label]) -> Iterator[str]:
    for index in range(1, len(parts), 2):
        if index > 1:
            labels = [*labels, Label(LIST_RANK, parts[index - 1])]
        code = code_of(parts[index])
        if _are_about_tests(labels) and not re.match(NOT_A_COMMAND, code):
            yield code


def _are_about_tests(labels: list[Label]) -> bool:
    text = "\n".join(label.text for label in labels)
    if re.search(FORBIDDING, text) or not re.search(ABOUT_TESTS, text):
        return False
    return all(
        re.search(PLAINLY_TEST_COMMANDS, label.text)
        or not re.search(ABOUT_OTHER_THINGS, label.text)
        for label in labels
    )


def _is_indented_code(line: str, labels: list[Label]) -> bool:
    is_in_a_list = bool(labels) and labels[-1].rank >= LIST_RANK
    return not is_in_a_list and bool(re.fullmatch(r"( {4}|\t)\s*[A-Za-z./$#][^`]*", line))


def _rank(line: str) -> int:
    indent = len(line) - len(line.lstrip())
    is_listed = indent or re.match(r"([-*+]|\d+[.)])\s|[|`・]", line)
    return LIST_RANK + indent if is_listed else PARAGRAPH_RANK


def _headings(lines: list[str]) -> Iterator[tuple[int, Label]]:
    previous = ""
    for index, (kind, text) in enumerate(classify(lines)):
        if kind == "text" and (marks := re.match(r"#{1,6}(?!#)", text)):
            yield index, Label(marks.end(), text[marks.end() :])
            text = ""
        elif kind == "text" and previous[:1].isalnum() and re.fullmatch(r"={3,}|-{3,}", text):
            yield index - 1, Label(1 if text[0] == "=" else 2, previous)
        previous = text if kind == "text" else ""
