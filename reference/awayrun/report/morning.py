"""Writes the morning report in Markdown. The watchdog calls it, so it runs no git."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import tzinfo

from awayrun.night.state import NightState
from awayrun.queue.row import Row
from awayrun.report import contents, details
from awayrun.report.checks import describe_check
from awayrun.report.contents import Note, Report
from awayrun.report.rows import CHANGED, LEFT, RowSummary, Standing, Suggestion
from awayrun.report.wording import MAX_GOAL_CHARS, plain, visible
from awayrun.text.markdown import BACKTICKS, as_code
from awayrun.text.times import format_moment

MAX_NEEDS_SHOWN = 12
MAX_NEEDS_NOTIFIED = 3
MAX_ROWS_NOTIFIED = 5
MAX_FILES_SHOWN = 12
MAX_TASK_LINES = 40
MAX_OUTPUT_LINES = 12
MAX_FACT_CHARS = 400
MAX_NOTICE_CHARS = 200
FULL_NOTICE_CHARS = 900  # A notification of this length takes no more landed rows.
_SUSPECT = re.compile(r"[\\`*_~<&\[\]@]|://|www\.")
_MARKUP = re.compile(
    r"(?P<code>(?<!`)`[^`]+`(?!`))"
    # Renderers make links of bare addresses, but not in code.
    r"|(?P<address>(?<!\S)(?=\S*?(?:://|www\.|\w@\w))[^\s`]++(?!\S))"
    r"|[`*]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|(?<=\S)~|~(?=~)|<(?! )|&(?=#?\w+;)"
    r"|\[(?=\[)|\](?=[(\[:]|$)|:(?=//)|(?<=www)\.|(?<=\w)@"
)
_BLOCK_MARK = re.compile(r"^(\d*)([-+#>=|~.):\[])")


class Morning:
    def __init__(
        self,
        state: NightState,
        rows: Sequence[Row],
        now: float,
        zone: tzinfo,
        queue_problem: str = "",
    ) -> None:
        self._report = Report(state, rows, now, zone, queue_problem)

    def markdown(self) -> bytes:
        return markdown_of(self._report).encode(errors="replace")

    def facts(self) -> str:
        """Return the night's facts as plain lines, for the close-out's prompt."""
        report = self._report
        lines = [f"The night ended: {report.reason}. Rows: {report.tally}."]
        for summary in report.summaries:
            work = summary.last_work
            said = f"agent: {work.summary}" if work and work.summary else ""
            proof = details.landing_line(summary), *map(str, details.doubts(summary))
            parts = filter(None, (summary.row.item, summary.why, *proof, *summary.warnings, said))
            about = " | ".join([plain(part, MAX_FACT_CHARS) for part in parts])
            lines.append(f"- {plain(summary.row.id)} {summary.standing}: {about}")
        lines += [f"- found: {plain(note.text)}" for note in contents.findings(report)]
        lines += [f"- {plain(note.text)}" for note in contents.flaky(report)]
        lines.append(f"Suite: {plain(contents.suite_comparison(report))}")
        return "\n".join(lines) + "\n"

    def notification(self) -> tuple[str, str]:
        report = self._report
        needs = report.needs()
        lines = [report.reason, f"{report.tally}; {report.cost}"]
        lines += [_in_a_line(note) for note in needs[:MAX_NEEDS_NOTIFIED]]
        if len(needs) > MAX_NEEDS_NOTIFIED:
            lines.append(f"and {len(needs) - MAX_NEEDS_NOTIFIED} more that need you")
        if flaky := contents.flaky(report):
            lines.append(" ".join(note.text for note in flaky))
        lines = [plain(line, MAX_NOTICE_CHARS) for line in lines]
        landed, told = [each for each in report.landed() if not each.demotion], 0
        for summary in landed[:MAX_ROWS_NOTIFIED]:
            if sum(map(len, lines)) < FULL_NOTICE_CHARS:
                line = f"{summary.row.id} {summary.standing}: {details.landing_line(summary)}"
                line = ". ".join([line, *map(str, details.doubts(summary))])
                lines.append(plain(line, MAX_NOTICE_CHARS))
                told += 1
        if 0 < told < len(landed):
            lines.append(f"and {len(landed) - told} more that landed")
        if report.final_checks_due():
            lines.append("The final checks have not all run. `away merge` will run them.")
        where = plain(f"{report.state.branch} of {report.repo_name}", MAX_GOAL_CHARS)
        title = "awayrun: the night is over" + (", and needs you" if needs else "")
        return title, "\n".join([*lines, f"{where}. See: away report"])


def _in_a_line(note: Note) -> str:
    parts = (f"{note.subject} {note.text}", *map(str, note.details))
    return " — ".join(parts)


def markdown_of(report: Report) -> str:
    state = report.state
    facts = contents.machine_state(report)
    denied = _notes(contents.denied_connections(report))
    blocks = [
        "---\n"
        f"run: {_scalar(state.branch)}\n"
        f"repo: {_scalar(report.repo)}\n"
        f"report_for: {format_moment(report.until, report.zone)[:10]}\n"
        f"generated: {format_moment(report.now, report.zone)}\n"
        "---",
        f"# Morning report — away run {text(report.name)}",
        "## Bottom line",
        *_bottom_line(report),
        "## What changed",
        *(_groups(report, CHANGED) or ["Nothing."]),
        "## Blocked and unfinished",
        *(_groups(report, LEFT) or ["Nothing."]),
        *(("## Denied connections", denied) if denied else ()),
        "## Found but not fixed",
        _notes(contents.findings(report)) or "Nothing.",
        "## Decisions I made for you",
        _notes(contents.decisions(report)) or "None.",
        "## Proposed, not done",
        _notes(contents.proposals(report)) or "Nothing.",
        "## Numbers",
        "| Metric | Before | After |\n|---|---|---|\n"
        + "\n".join(f"| {' | '.join(number)} |" for number in contents.numbers(report)),
        "## Machine state",
        "\n".join(f"- {name}: {text(value)}" for name, value in facts),
    ]
    return "\n\n".join(blocks) + "\n"


def _scalar(value: str) -> str:
    """Quote a value for the YAML front matter, such that no viewer finds an HTML tag in it."""
    return json.dumps(plain(value), ensure_ascii=False).replace("<", "\\u003c")


def _bottom_line(report: Report) -> list[str]:
    lead = "The night ended:" if report.is_over else "The night is"
    blocks = [
        f"{lead} **{text(report.reason)}**",
        f"Rows: {report.tally}. Time: {report.span}. Cost: {report.cost}.",
        "### What needs you",
    ]
    needs = report.needs()
    if len(needs) > MAX_NEEDS_SHOWN:
        more = Note("", f"And {len(needs) - MAX_NEEDS_SHOWN} more, each with its row below.")
        needs = [*needs[:MAX_NEEDS_SHOWN], more]
    blocks.append(_notes([*needs, *report.next_steps()]) or "Nothing.")
    if flaky := contents.flaky(report):
        blocks += "### Flaky", contents.FLAKY_MEANS, _notes(flaky)
    if summary := contents.closeout_summary(report):
        blocks += "### The close-out's summary", contents.MODELS_WORDS, quotation(summary)
    elif trouble := contents.closeout_trouble(report):
        blocks.append(text(trouble))
    return blocks


def _groups(report: Report, standings: Iterable[Standing]) -> list[str]:
    blocks: list[str] = []
    for standing in standings:
        if group := report.groups.get(standing):
            rows = "\n".join([line for summary in group for line in _row_lines(report, summary)])
            blocks += f"### {standing.capitalize()} ({len(group)})", report.meaning(standing), rows
    return blocks


def _row_lines(report: Report, summary: RowSummary) -> list[str]:
    lines = [f"- **{text(summary.row.id)}** {text(summary.goal)}"]
    if task := summary.row.details.splitlines():
        more = ["…"] * (len(task) > MAX_TASK_LINES)
        lines += "  - The task:", *fenced("\n".join(task[:MAX_TASK_LINES] + more), "    ")
    if summary.why:
        lines.append(f"  - {'**Look:**' if summary.demotion else 'Note:'} {text(summary.why)}")
    lines += _details([*details.landing(summary, MAX_FILES_SHOWN), *details.doubts(summary)])
    for warning in summary.warnings:
        lines.append(f"  - **Look:** {text(warning)}")
    if check := summary.last_check:
        verdict = text(describe_check(check))
        lines.append(f"  - The {check.purpose} {code(check.command)} {verdict}")
        if check.output and not check.passed:
            lines += fenced("\n".join(check.output.split("\n")[-MAX_OUTPUT_LINES:]), "    ")
    if work := summary.last_work:
        if work.summary:
            lines.append(f"  - The agent said: {text(work.summary)}")
        if work.answer.follow_on:
            lines += _details(details.left_to_do(summary))
        if work.answer.sources:
            lines.append(f"  - Sources: {', '.join(map(code, work.answer.sources))}")
        if denials := summary.denials:
            lines.append(f"  - Denied: {', '.join(map(code, denials))}")
        lines.append(f"  - {', '.join(contents.effort(report, summary))}")
    commands = report.commands.for_row(summary)
    if summary.standing in LEFT:
        return lines + _commands([*commands, *report.commands.resume(summary)])
    return lines + _commands(commands)


def _notes(notes: Iterable[Note]) -> str:
    lines: list[str] = []
    for note in notes:
        # The night's own notes begin with our words, so they need nothing before them.
        subject = f"**{text(note.subject)}** " if note.subject else ""
        goal = f"{text(plain(note.goal, MAX_GOAL_CHARS))} — " if note.goal else ""
        lines += f"- {subject}{goal}{text(note.text)}", *_details(note.details)
        lines += _commands(note.commands)
    return "\n".join(lines)


def _details(facts: Iterable[details.Detail]) -> list[str]:
    return [f"  - {label}: {text(words)}" for label, words in facts]


def _commands(commands: Iterable[Suggestion]) -> list[str]:
    return [f"  - {label}: {code(line)}" for label, line in commands]


def text(words: str) -> str:
    """Escape outside text for the middle of a line, with as few backslashes as keep it text."""
    words = plain(words)
    return _MARKUP.sub(_escaped, words) if _SUSPECT.search(words) else words


def _escaped(found: re.Match[str]) -> str:
    if found["code"]:
        return found[0]
    return f"`{found[0]}`" if found["address"] else f"\\{found[0]}"


def code(words: str) -> str:
    words = plain(words, len(words))
    return as_code(words or " ") if "`" in words or not words else f"`{words}`"


def quotation(block: str) -> str:
    """Return the paragraphs as a block quote that their text cannot break out of."""
    lines = filter(None, map(text, block.splitlines()))
    return "\n>\n".join("> " + _BLOCK_MARK.sub(r"\1\\\2", line) for line in lines)


def fenced(block: str, indent: str) -> list[str]:
    fence = "`" * max(3, 1 + max(map(len, BACKTICKS.findall(block)), default=0))
    return [indent + line for line in (f"{fence}text", *visible(block).split("\n"), fence)]
