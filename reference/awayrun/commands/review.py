"""`away review`, which shows each landed row with its diff, and asks what is to become of it.

Nothing changes until every row has been seen, so the operator may leave at any time.
"""

import argparse
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from awayrun.commands.merge import merge_and_tell
from awayrun.commands.morning import go_on, name_dependants
from awayrun.commands.options import add_night_options, find_night
from awayrun.errors import OperatorError
from awayrun.git.trees import read_diffs
from awayrun.morning import NightOnDisk
from awayrun.morning.mending import drop, opened, redo
from awayrun.morning.merge import Choice
from awayrun.morning.work import Work
from awayrun.nights import ArmedNight
from awayrun.report import details
from awayrun.report.rows import RowSummary
from awayrun.report.terminal import open_console
from awayrun.report.wording import counted, plain, visible
from awayrun.text.characters import some_of

MAX_SHOWN_BYTES = 2 << 20
MAX_FILES_NAMED = 6
MAX_FACT_CHARS = 400
LEAST_DIFF_LINES = 6
OTHER_LINES = 5  # The heading, the prompt and the lines around the diff.
VERBS = {"k": "keep", "d": "drop", "r": "redo", "s": "skip"}
PROMPT = "[k]eep, [d]rop, [r]edo, [s]kip, [v]iew all, [b]ack, [q]uit? "
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
STANDING_STYLES = {"verified": "green", "reviewed": "cyan", "broken": "red"}


class Decision(NamedTuple):
    verb: str
    comment: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    add_night_options(parser)


def run(args: argparse.Namespace) -> int:
    last, console = NightOnDisk(find_night(args)), open_console()
    last.require_over()
    nights = [*last.unmerged_before(), last.armed]
    for armed in nights:
        if len(nights) > 1:
            print(f"Night {armed.name}")
        if not _review(armed, console):
            break
    return 0


def _review(armed: ArmedNight, console: Console) -> bool:
    """Review one night, and return False if the operator gave up."""
    with opened(armed) as night:
        night.require_over()
        base, work, by_id = night.base(), night.work(), night.report().by_id
        pending = work.pending(night.tip_of(base))
        ids = [row for change in pending if not change.reverts for row in change.rows]
        rows = [by_id[row_id] for row_id in dict.fromkeys(ids) if row_id in by_id]
        diffs = {each.row.id: _diff(work, each.row.id) for each in rows}
        left = [row.id for row in night.rows_left()]
    if left:
        console.print(f"Not landed, so not shown here: {some_of(left)}. See: away report")
    if not rows:
        print(f"No row of {night.branch} is left to review.")
        return True
    others = [each.name for each in pending if each.reverts or not diffs.keys() & {*each.rows}]
    try:
        decisions = _ask_about(console, rows, diffs)
        is_wanted = decisions and _confirm(console, decisions, others, base)
    except EOFError:
        is_wanted = False
        print()
    if is_wanted:
        _carry_out(armed, decisions, [change.id for change in work.changes])
    else:
        print("Nothing was changed.")
    return bool(is_wanted)


def _diff(work: Work, row_id: str) -> str:
    commits = [commit.id for change in work.of_row(row_id) for commit in change.commits]
    diff = "".join(read_diffs(work.repository, commits, MAX_SHOWN_BYTES).values())
    is_cut = len(diff.encode()) >= MAX_SHOWN_BYTES - 4
    return visible(diff.rstrip()) + (f"\n(The rest: git show {commits[-1][:10]})" if is_cut else "")


def _ask_about(
    console: Console, rows: Sequence[RowSummary], diffs: Mapping[str, str]
) -> dict[str, Decision]:
    """Return the decision on each row by its id, or none at all if the operator quits."""
    decisions, place = dict[str, Decision](), 0
    while place < len(rows):
        row_id = rows[place].row.id
        _show(console, rows[place], diffs[row_id], f"{place + 1} of {len(rows)}")
        while (key := _key(PROMPT)) not in (*VERBS, "b", "q"):
            if key == "v":
                _page(console, diffs[row_id])
        if key == "q":
            return {}
        comment = input("What should be done differently? ").strip() if key == "r" else ""
        if key == "b":
            place = max(place - 1, 0)
        elif key != "r" or comment:
            decisions[row_id], place = Decision(VERBS[key], comment), place + 1
    return decisions


def _key(prompt: str) -> str:
    """Return the letter that was typed, alone or as its whole word."""
    word = input(prompt).strip().lower()
    return word[:1] if word in (*VERBS.values(), "view", "back", "quit", "yes") else word


def _show(console: Console, summary: RowSummary, diff: str, position: str) -> None:
    """Show a row on one screen, with as much of its diff as fits."""
    standing = Text(summary.standing, STANDING_STYLES.get(summary.standing, "yellow"))
    heading = Text.assemble((plain(summary.row.id), "bold"), ", ", standing, f" ({position})")
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True)
    facts.add_column(overflow="fold")
    for label, words in _facts(summary):
        if words:
            facts.add_row(label, Text(plain(words, MAX_FACT_CHARS)))
    console.print()
    console.rule(heading, align="left", style="dim")
    console.print(facts, "")
    lines = list(_diff_lines(diff))
    room = console.height - len(console.render_lines(facts)) - OTHER_LINES
    left = max(room, LEAST_DIFF_LINES) if console.is_terminal else math.inf
    for number, line in enumerate(lines):
        # A long line is folded, since its end may matter.
        if (left := left - (line.cell_len - 1) // console.width - 1) < 0:
            console.print(f"({counted(len(lines) - number, 'more line')}: press v)", style="yellow")
            break
        console.print(line, soft_wrap=True)
    console.print()


def _facts(summary: RowSummary) -> Iterator[tuple[str, str]]:
    yield "Task", summary.goal
    yield "Check", summary.row.check
    yield from details.landing(summary, MAX_FILES_NAMED)
    yield from details.doubts(summary)
    yield from (("Note", warning) for warning in (summary.demotion, *summary.warnings))
    yield "Agent", summary.last_work.summary if summary.last_work else ""


def _diff_lines(diff: str) -> Iterator[Text]:
    """Yield a diff's lines in colour, without the headings that only repeat a file's name."""
    in_heading = False
    for line in diff.split("\n"):
        in_heading = line.startswith("diff ") or (in_heading and not line.startswith("@@"))
        if not (in_heading and line.startswith(("index ", "--- ", "+++ "))):
            style = "bold" if in_heading else DIFF_STYLES.get(line[:1], "")
            yield Text(line.expandtabs(4) or " ", style)


def _page(console: Console, diff: str) -> None:
    os.environ.setdefault("LESS", "FRX")  # As git does, so that less shows colour.
    with console.pager(styles=True):
        console.print(Text("\n").join(_diff_lines(diff)), soft_wrap=True)


def _confirm(
    console: Console, decisions: Mapping[str, Decision], others: Sequence[str], base: str
) -> bool:
    by_verb = {verb: _rows_to(verb, decisions) for verb in VERBS.values()}
    if len(by_verb["skip"]) == len(decisions):
        return False
    console.print()
    console.rule("Your decisions", align="left", style="dim")
    for verb, ids in by_verb.items():
        if ids:
            console.print(f"{verb.capitalize()}  {', '.join(ids)}")
    if others and not by_verb["skip"]:
        console.print(f"The merge also brings {some_of(others)}.")
    question = f"Do that, and merge what you keep into {base}?" if by_verb["keep"] else "Do that?"
    while (key := _key(f"{question} [y/n] ")) not in ("y", "n", "no", "q"):
        pass
    return key == "y"


def _rows_to(verb: str, decisions: Mapping[str, Decision]) -> list[str]:
    return [row_id for row_id, decision in decisions.items() if decision.verb == verb]


def _carry_out(armed: ArmedNight, decisions: Mapping[str, Decision], seen: Sequence[str]) -> None:
    with opened(armed) as night:
        if [change.id for change in night.work().changes] != seen:
            raise OperatorError(f"{night.branch} has changed meanwhile, so nothing was done")
        # Later rows go first, since they may have built on earlier ones.
        for row_id, (verb, comment) in reversed([*decisions.items()]):
            if verb in ("drop", "redo"):
                _, dependants = (
                    drop(night, row_id) if verb == "drop" else redo(night, row_id, comment)
                )
                print(f"Dropped {row_id}." if verb == "drop" else f"Sent {row_id} back.")
                name_dependants(dependants)
        try:
            if kept := _rows_to("keep", decisions):
                merge_and_tell(night, Choice(kept if _rows_to("skip", decisions) else ()))
        finally:
            if _rows_to("redo", decisions):
                go_on(night)
