"""The morning report in Markdown. The watchdog writes it, so it runs no git and loads little."""

import json
from collections.abc import Iterable, Sequence
from datetime import tzinfo

from awayrun.core.journal.ledger import Ledger
from awayrun.core.queue.row import Row
from awayrun.core.text.times import format_moment
from awayrun.report import sections
from awayrun.report.commands import Command
from awayrun.report.entries import CHANGED, LEFT, MEANINGS, Entry, Standing
from awayrun.report.escaping import code, fenced, quotation, text
from awayrun.report.story import Note, Story
from awayrun.report.wording import MAX_GOAL_CHARS, plain

MAX_NEEDS_SHOWN = 12
MAX_NEEDS_NOTIFIED = 3
MAX_OUTPUT_LINES = 12
MAX_FACT_CHARS = 400
MAX_NOTICE_CHARS = 200


class Morning:
    def __init__(
        self, ledger: Ledger, rows: Sequence[Row], now: float, zone: tzinfo, queue_problem: str = ""
    ) -> None:
        self._story = Story(ledger, rows, now, zone, queue_problem)

    def markdown(self) -> bytes:
        return markdown_of(self._story).encode(errors="replace")

    def facts(self) -> str:
        """For the close-out's prompt."""
        story = self._story
        lines = [f"The night ended: {story.reason}. Rows: {story.tally}."]
        for entry in story.entries:
            work = entry.last_work
            said = f"agent: {work.summary}" if work and work.summary else ""
            parts = filter(None, (entry.row.item, entry.why, *entry.warnings, said))
            about = " | ".join([plain(part, MAX_FACT_CHARS) for part in parts])
            lines.append(f"- {plain(entry.row.id)} {entry.standing}: {about}")
        lines += [f"- found: {plain(note.text)}" for note in sections.findings(story)]
        lines.append(f"Suite: {plain(sections.suite_comparison(story))}")
        return "\n".join(lines) + "\n"

    def notification(self) -> tuple[str, str]:
        story = self._story
        needs = story.needs()
        lines = [story.reason, f"{story.tally}; {story.cost}"]
        lines += [f"{note.subject} {note.text}" for note in needs[:MAX_NEEDS_NOTIFIED]]
        if len(needs) > MAX_NEEDS_NOTIFIED:
            lines.append(f"and {len(needs) - MAX_NEEDS_NOTIFIED} more")
        lines.append(f"{story.ledger.branch} of {story.repo.rpartition('/')[2]}. See: away report")
        title = "awayrun: the night is over" + (", and needs you" if needs else "")
        return title, "\n".join(plain(line, MAX_NOTICE_CHARS) for line in lines)


def markdown_of(story: Story) -> str:
    ledger = story.ledger
    facts = sections.machine_state(story)
    denied = _notes(sections.denied_connections(story))
    blocks = [
        "---\n"
        f"run: {_scalar(ledger.branch)}\n"
        f"repo: {_scalar(story.repo)}\n"
        f"report_for: {format_moment(story.until, story.zone)[:10]}\n"
        f"generated: {format_moment(story.now, story.zone)}\n"
        "---",
        f"# Morning report — away run {text(story.name)}",
        "## Bottom line",
        *_bottom_line(story),
        "## What changed",
        *(_groups(story, CHANGED) or ["Nothing."]),
        "## Blocked and unfinished",
        *(_groups(story, LEFT) or ["Nothing."]),
        *(("## Denied connections", denied) if denied else ()),
        "## Found but not fixed",
        _notes(sections.findings(story)) or "Nothing.",
        "## Decisions I made for you",
        _notes(sections.decisions(story)) or "None.",
        "## Proposed, not done",
        _notes(sections.proposals(story)) or "Nothing.",
        "## Numbers",
        "| Metric | Before | After |\n|---|---|---|\n"
        + "\n".join(f"| {' | '.join(number)} |" for number in sections.numbers(story)),
        "## Machine state",
        "\n".join(f"- {name}: {text(value)}" for name, value in facts),
    ]
    return "\n\n".join(blocks) + "\n"


def _scalar(value: str) -> str:
    """A JSON string is a YAML one. Viewers that know no front matter must find no tag in it."""
    return json.dumps(plain(value), ensure_ascii=False).replace("<", "\\u003c")


def _bottom_line(story: Story) -> list[str]:
    lead = "The night ended:" if story.is_over else "The night is"
    blocks = [
        f"{lead} **{text(story.reason)}**",
        f"Rows: {story.tally}. Time: {story.span}. Cost: {story.cost}.",
        "### What needs you",
    ]
    needs = story.needs()
    if len(needs) > MAX_NEEDS_SHOWN:
        more = Note("", f"And {len(needs) - MAX_NEEDS_SHOWN} more, each with its row below.")
        needs = [*needs[:MAX_NEEDS_SHOWN], more]
    blocks.append(_notes([*needs, *story.next_steps()]) or "Nothing.")
    if summary := sections.closeout_summary(story):
        blocks += "### The close-out's summary", sections.MODELS_WORDS, quotation(summary)
    elif trouble := sections.closeout_trouble(story):
        blocks.append(text(trouble))
    return blocks


def _groups(story: Story, standings: Iterable[Standing]) -> list[str]:
    blocks: list[str] = []
    for standing in standings:
        if group := story.groups.get(standing):
            rows = "\n".join([line for entry in group for line in _entry(story, entry)])
            blocks += f"### {standing.capitalize()} ({len(group)})", MEANINGS[standing], rows
    return blocks


def _entry(story: Story, entry: Entry) -> list[str]:
    lines = [f"- **{text(entry.row.id)}** {text(entry.goal)}"]
    if entry.why:
        lines.append(f"  - Note: {text(entry.why)}")
    for warning in entry.warnings:
        lines.append(f"  - **Look:** {text(warning)}")
    if check := entry.last_check:
        verdict = text(sections.verdict(check))
        lines.append(f"  - The {check.purpose} {code(check.command)} {verdict}")
        if check.output and not check.passed:
            lines += fenced("\n".join(check.output.split("\n")[-MAX_OUTPUT_LINES:]), "    ")
    if work := entry.last_work:
        if work.summary:
            lines.append(f"  - The agent said: {text(work.summary)}")
        if work.answer.sources:
            lines.append(f"  - Sources: {', '.join(map(code, work.answer.sources))}")
        if denials := entry.denials:
            lines.append(f"  - Denied: {', '.join(map(code, denials))}")
        lines.append(f"  - {', '.join(sections.effort(entry))}")
    commands = story.commands.for_row(entry)
    if entry.standing in LEFT:
        return lines + _commands([*commands, *story.commands.resume(entry)])
    return lines + _commands(commands)


def _notes(notes: Iterable[Note]) -> str:
    lines: list[str] = []
    for note in notes:
        # The night's own notes begin with our words, so they need nothing before them.
        subject = f"**{text(note.subject)}** " if note.subject else ""
        goal = f"{text(plain(note.goal, MAX_GOAL_CHARS))} — " if note.goal else ""
        lines += f"- {subject}{goal}{text(note.text)}", *_commands(note.commands)
    return "\n".join(lines)


def _commands(commands: Iterable[Command]) -> list[str]:
    return [f"  - {label}: {code(line)}" for label, line in commands]
