"""Which of the rows that a model suggests may be queued. The rest become proposals."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from awayrun.engines.answers import Answer, NewRow
from awayrun.queue.row import goal_of, scope_text

MAX_ROWS_AT_NIGHT = 5

# A relative path or a test's name. Options are left out: many runners have one that runs or
# deletes whatever it names.
_PLAIN_ARGUMENT = re.compile(r"(?:\./)?\w[\w./:-]*|\./\.\.\.|-[qvxk]", re.ASCII)


class Sorted(NamedTuple):
    rows: list[dict[str, str]]  # Cells.
    proposals: list[tuple[str, str]]


def is_trusted(check: str, test_commands: Iterable[str]) -> bool:
    """It is one of the operator's test commands, with nothing after it but plain arguments."""
    return any(
        f"{check} ".startswith(f"{command} ")
        and all(
            _PLAIN_ARGUMENT.fullmatch(word) and ".." not in word.split("/")
            for word in check[len(command) :].split(" ")
            if word
        )
        for command in test_commands
        if command
    )


def sort_suggestions(
    answer: Answer,
    known_items: Collection[str],
    test_commands: Sequence[str] | None,
    most: int = MAX_ROWS_AT_NIGHT,
) -> Sorted:
    """`test_commands` is None when the operator is there to read each check before it runs."""
    found = Sorted([], list(answer.proposals))
    seen = set(map(_gist, known_items))
    for row in answer.rows:
        if not row.item or _gist(row.item) in seen:
            continue
        seen.add(_gist(row.item))
        why = _objection(row, test_commands)
        if not why and len(found.rows) >= most:
            why = f"one discovery adds at most {most} rows"
        if why:
            body = f"Not queued, because {why}.\n\nSuggested check: {row.check or 'none'}"
            found.proposals.append((row.item, body))
        else:
            cells = {"item": row.item, "agent": row.agent, "check": row.check}
            cells |= {"scope": scope_text(row.scope), "default": row.default}
            found.rows.append({name: text for name, text in cells.items() if text})
    return found


def _objection(row: NewRow, test_commands: Sequence[str] | None) -> str:
    if row.tier != 1:
        return "it needs your judgement"
    if not row.check:
        return "no command proves it"
    if test_commands is not None and not is_trusted(row.check, test_commands):
        return "its check is not one of your test commands with plain arguments"
    return ""


def _gist(item: str) -> str:
    return " ".join(re.findall(r"\w+", goal_of(item).casefold()))
