"""Compares the record of a night with its scenario's expectations, and explains any mismatch."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from math import inf
from typing import Any, NamedTuple, TypeVar

from awayrun.night.events import JournalLine, describe, from_line
from awayrun.text.characters import one_line
from awayrun.text.times import format_moment
from awaysim.judging.record import LaunchRecord, NightRecord
from awaysim.scenario.dump import brief
from awaysim.scenario.expect import (
    Bounds,
    EventExpected,
    Expect,
    LaunchExpected,
    NoticeExpected,
    Wording,
)
from awaysim.scenario.setup import Calendar

ROUNDING = 1e-6
MAX_SHOWN_CHARS = 1500
MAX_SHOWN_ENTRIES = 8

Wanted = TypeVar("Wanted", EventExpected, LaunchExpected, NoticeExpected)
MAX_LINE_CHARS = 400
MAX_TIMELINE_LINES = 200


class Mismatch(NamedTuple):
    subject: str
    expected: str
    actual: str
    at: float  # This is the wall time that the mismatch concerns.


def judge(expect: Expect, record: NightRecord, calendar: Calendar) -> list[Mismatch]:
    return _Judge(expect, record, calendar).mismatches


class _Judge:
    def __init__(self, expect: Expect, record: NightRecord, calendar: Calendar) -> None:
        self.mismatches: list[Mismatch] = []
        self._expect, self._record, self._calendar = expect, record, calendar
        for problem in record.problems:
            self._fail("the run", "no failure", problem)
        # An event that never happened is a failure, since the scenario then did not test it.
        for event in record.untriggered if expect != Expect() else ():
            self._fail(f"the event {brief(event)}", "it happens", "its trigger never came")
        self._judge_rows()
        self._judge_end()
        self._judge_sequences()
        self._judge_texts()
        self._judge_amounts()

    def _judge_rows(self) -> None:
        rows = {row.id: row for row in self._record.rows}
        settled = {event["row"]: event for event in self._record.events if _settles(event)}
        for event in self._record.events:
            if event["event"] == "demoted":
                settled[event["row"]] = event | {"result": event["standing"]}
        for row_id, wanted in _spread(self._expect.rows, list(rows)):
            row, event, subject = rows.get(row_id), settled.get(row_id, {}), f"row {row_id}"
            at = event.get("t")
            if not row or not wanted:
                self._equal(subject, _existence(wanted), _existence(row), at)
                continue
            self._equal(f"{subject} status", wanted.status, row.status, at)
            self._equal(f"{subject} attempts", wanted.attempts, row.attempts, at)
            self._equal(f"{subject} result", wanted.result, event.get("result", "none"), at)
            self._worded(f"{subject} evidence", wanted.evidence, row.evidence, at)

    def _judge_end(self) -> None:
        expect, record = self._expect, self._record
        at = next((e["t"] for e in reversed(record.events) if e["event"] == "night_ended"), None)
        if expect.end is not None:
            self._worded("end", Wording(has=(expect.end,)), record.stop, at)
        if expect.ended_at is not None and (at is None or not self._is_near(at, expect.ended_at)):
            wanted = self._time(self._calendar.moment(expect.ended_at))
            actual = "it never ended" if at is None else self._time(at)
            self._fail("ended_at", f"{wanted}, within {expect.within:g} s", actual, at)
        self._equal("exit_status", expect.exit_status, record.exit_status)
        self._equal("breaker", expect.breaker, "open" if record.breaker_is_open else "closed")

    def _judge_sequences(self) -> None:
        expect, record = self._expect, self._record
        events = [(event["t"], event) for event in record.events]
        self._in_order("events", expect.events, events, _is_event, _show_event)
        for wanted in expect.never:
            if found := self._matching(wanted, events, _is_event):
                at, event = events[found[0]]
                self._fail("never", f"no {brief(wanted)}", _show_event(event), at)
        launches = [(launch.at, launch) for launch in record.launches]
        self._in_order("launches", expect.launches, launches, _is_launch, _show_launch)
        notices = [(at, f"{title}\n{body}") for at, title, body in record.notifications]
        self._in_order("notifications", expect.notifications, notices, _is_notice, repr)

    def _judge_texts(self) -> None:
        expect, record = self._expect, self._record
        self._worded("report", expect.report, record.report)
        self._worded("log", expect.log, record.log)
        for path, wording in expect.files.items():
            self._present(f"file {path}", wording, record.files.get(path))
        for path, wording in expect.run_files.items():
            self._present(f"run file {path}", wording, record.run_files.get(path))
        for name, wording in expect.kept.items():
            refs = [" ".join(paths) for ref, paths in record.kept.items() if name in ref]
            self._present(f"kept ref {name}", wording, " ".join(refs) if refs else None)

    def _judge_amounts(self) -> None:
        expect, record = self._expect, self._record
        self._bounded("spend", expect.spend, record.spend_usd)
        self._bounded("billed", expect.billed, record.billed_usd)
        self._bounded("commits", expect.commits, record.commits)
        self._bounded("survivors", expect.survivors, record.survivors)
        for label, wanted in _spread(expect.jobs, list(record.jobs)):
            if label not in record.jobs:
                self._fail(f"job {label}", "it exists", "there is none")
                continue
            for name, count in record.jobs[label]._asdict().items():
                self._bounded(f"job {label} {name}", getattr(wanted, name), count)

    def _in_order(
        self,
        subject: str,
        expected: Sequence[Wanted],
        actual: Sequence[tuple[float, Any]],
        fits: Callable[[Wanted, Any], bool],
        show: Callable[[Any], str],
    ) -> None:
        last = -1
        for wanted in expected:
            found = self._matching(wanted, actual, fits)
            if wanted.count:
                self._bounded(f"{subject}: count of {brief(wanted)}", wanted.count, len(found))
            elif later := [index for index in found if index > last]:
                last = later[0]
            else:
                since = actual[last][0] if last >= 0 else self._calendar.start
                # The most useful thing to show is an entry that fits except for its time or its
                # place.
                near = [each for each in actual if fits(wanted, each[1])] or actual[last + 1 :]
                lines = [f"{self._time(at)} {show(each)}" for at, each in near[:MAX_SHOWN_ENTRIES]]
                expectation = f"{brief(wanted)}, from {self._time(since)} on"
                self._fail(subject, expectation, "\n".join(lines) or "nothing more", since)

    def _matching(
        self,
        wanted: Wanted,
        actual: Sequence[tuple[float, Any]],
        fits: Callable[[Wanted, Any], bool],
    ) -> list[int]:
        return [
            index
            for index, (at, each) in enumerate(actual)
            if fits(wanted, each)
            and (wanted.at is None or self._is_near(at, wanted.at, wanted.within))
        ]

    def _is_near(self, at: float, when: float | str, within: float | None = None) -> bool:
        tolerance = self._expect.within if within is None else within
        return round(abs(at - self._calendar.moment(when)), 2) <= tolerance

    def _equal(self, subject: str, wanted: object, actual: object, at: float | None = None) -> None:
        if wanted is not None and wanted != actual:
            self._fail(subject, str(wanted), str(actual), at)

    def _bounded(self, subject: str, bounds: Bounds | None, actual: float) -> None:
        if bounds:
            low = -inf if bounds.min is None else bounds.min
            high = inf if bounds.max is None else bounds.max
            if not low - ROUNDING <= actual <= high + ROUNDING:
                self._fail(subject, f"{low:g}" if low == high else brief(bounds), f"{actual:g}")

    def _present(self, subject: str, wording: Wording | None, text: str | None) -> None:
        if wording is None:
            self._equal(subject, _existence(None), _existence(text))
        self._worded(subject, wording, text)

    def _worded(
        self, subject: str, wording: Wording | None, text: str | None, at: float | None = None
    ) -> None:
        if wording and text is None:
            self._fail(subject, _existence(wording), _existence(None), at)
        elif wording and text is not None and (unmet := _unmet(wording, text)):
            cut = text[:MAX_SHOWN_CHARS] + "…" * (len(text) > MAX_SHOWN_CHARS)
            self._fail(subject, "; ".join(unmet), cut.strip() or "it is empty", at)

    def _fail(self, subject: str, expected: str, actual: str, at: float | None = None) -> None:
        self.mismatches.append(Mismatch(subject, expected, actual, at or self._record.finished_at))

    def _time(self, at: float) -> str:
        return format_moment(at, self._calendar.zone)


def _spread(wanted: Mapping[str, Any], names: list[str]) -> Iterator[tuple[str, Any]]:
    """Return the expectation for each name, where `all` stands for those that are not given."""
    for name, value in wanted.items():
        others = [other for other in names if other not in wanted]
        yield from ((each, value) for each in (others if name == "all" and names else [name]))


def _existence(thing: object) -> str:
    return "there is none" if thing is None else "it exists"


def _unmet(wording: Wording | None, text: str) -> list[str]:
    if not wording:
        return []
    missing = [f"has {part!r}" for part in wording.has if part not in text]
    return missing + [f"lacks {part!r}" for part in wording.lacks if part in text]


def _settles(event: JournalLine) -> bool:
    return event["event"] in ("settled", "observed")


def _is_event(wanted: EventExpected, event: JournalLine) -> bool:
    return (
        wanted.event in ("", event["event"])
        and wanted.row in ("", event.get("row"))
        and all(_is_value(text, event.get(name)) for name, text in wanted.fields.items())
        and (not wanted.says or _says(wanted.says, event))
    )


def _says(text: str, event: JournalLine) -> bool:
    values = [value for name, value in event.items() if name != "seen"]
    return any(text in str(value) for value in (*values, describe(from_line(event), UTC)))


def _is_value(text: str, value: object) -> bool:
    if isinstance(value, str):
        return text == value
    try:
        # The journal leaves out a field that is false, 0 or empty.
        return bool((json.loads(text or "null") or None) == (value or None))
    except ValueError:
        return False


def _show_event(event: JournalLine) -> str:
    names = [name for name, value in event.items() if not isinstance(value, dict | list)]
    shown = [f"{name}={event[name]}" for name in names if name not in ("v", "t", "event")]
    return " ".join([event["event"], *shown])[:200]


def _is_launch(wanted: LaunchExpected, found: LaunchRecord) -> bool:
    return (
        wanted.role in (None, found.launch.role)
        and wanted.row in (None, found.row)
        and wanted.model in (None, found.launch.model or "default")
        and wanted.engine in (None, found.launch.account or "claude")
        and wanted.resumed in (None, found.launch.resumed)
        and not _unmet(wanted.prompt, found.prompt)
        and not _unmet(wanted.arguments, found.arguments)
    )


def _show_launch(found: LaunchRecord) -> str:
    launch = found.launch
    words = [
        launch.role,
        found.row,
        f"model={launch.model or 'default'}",
        launch.account,
        "resumed" * launch.resumed,
    ]
    return " ".join(filter(None, words))


def _is_notice(wanted: NoticeExpected, text: str) -> bool:
    return wanted.says in text


def explain(mismatches: Sequence[Mismatch], zone: tzinfo) -> list[str]:
    lines = []
    for subject, expected, actual, at in mismatches:
        lines.append(f"{subject}, at {format_moment(at, zone)}")
        for label, text in (("expected", expected), ("actual", actual)):
            first, *rest = text.splitlines() or [""]
            lines += [f"  {label:8}  {first}", *(f"{'':12}{line}" for line in rest)]
    return lines


def section(title: str, lines: Sequence[str]) -> list[str]:
    half, left_out = MAX_TIMELINE_LINES // 2, len(lines) - MAX_TIMELINE_LINES
    if left_out > 0:
        lines = [*lines[:half], f"({left_out} more; --timeline shows them)", *lines[-half:]]
    return [title, *(f"  {line}" for line in lines)]


def printable(line: str) -> str:
    """Return the line without control characters, so that a scenario cannot drive the terminal."""
    text = line.lstrip(" ")
    return " " * (len(line) - len(text)) + one_line(text, MAX_LINE_CHARS)
