"""Judges one run of a check or the suite by what its test runner says, and not only by its exit."""

import os.path
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from awayrun.ports import Files
from awayrun.project import runners

MAX_REPORT_BYTES = 1 << 16  # A report's counts are in its first element.


class TestRun(NamedTuple):
    problem: str  # Why it is no pass. It is empty if it is one.
    counts: tuple[int, int, int] | None = None  # Passed, failed and skipped, if the runner says.
    headline: str = ""
    failing: tuple[str, ...] = ()


class TestJudge:
    def __init__(self, read: Callable[[str], bytes | None], files: Files) -> None:
        """`read` returns a file as the operator committed it, so no agent can hide a summary."""
        self._files = files
        self._read = cache(lambda path: (read(path) or b"").decode(errors="replace"))
        self._variables = cache(lambda line: runners.summary_variables(line, self._read))
        self._reports = cache(lambda line: runners.report_patterns(line, self._read))

    def prepare(self, line: str, lane: str) -> str:
        """Remove old result files, and return the line so that its runner reports each test."""
        for path in self._report_files(line, lane):
            self._files.remove(path)
        if flags := self._variables(line).get("GOFLAGS"):
            if os.path.sep == "\\":
                return f'set "GOFLAGS={flags}" && {line}'
            return f'export GOFLAGS="$(go env GOFLAGS) {flags}"\n{line}'
        return line

    def judge(self, line: str, lane: str, problem: str, output: str) -> TestRun:
        """`problem` is what was wrong with the command's exit, if anything."""
        counts = runners.count_tests(output, self._variables(line)) if output else None
        must_count = runners.expects_summary(line, output, self._read)
        if not must_count and self._reports(line):
            texts = (
                self._files.read(path, 0, MAX_REPORT_BYTES) or b""
                for path in self._report_files(line, lane)
            )
            counts = runners.count_reports(text.decode(errors="replace") for text in texts)
        elif not must_count:
            counts = None  # Part of the output may be hidden, so its counts may be partial.
        if not problem and must_count and not counts:
            problem = "its test runner printed no summary"
        elif not problem and counts and counts.failed:
            problem = f"{counts.failed} test(s) failed although it exited 0"
        elif not problem and counts and not counts.passed:
            problem = "every test was skipped" if counts.skipped else "no test ran"
        if not problem:
            return TestRun("", counts)
        if not output or (counts and counts.skipped and not (counts.passed or counts.failed)):
            return TestRun(problem, counts)  # The output names no error.
        failing = tuple(runners.failing_tests(output))
        return TestRun(problem, counts, runners.headline(output), failing)

    def _report_files(self, line: str, lane: str) -> list[str]:
        return [path for glob in self._reports(line) for path in self._files.matching(lane, glob)]
