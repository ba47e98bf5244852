"""Reads the counts out of test runners' summaries.

Each reader takes a check's whole output, and yields the counts of each run that it finds there.
It yields None for a run that began and never printed its summary.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple


class TestCounts(NamedTuple):
    """Errors count as failed. Expected failures and pending or ignored tests count as skipped."""

    passed: int
    failed: int
    skipped: int


Reader = Callable[[str], Iterable[TestCounts | None]]

NO_TESTS = TestCounts(0, 0, 0)
_LABELS = {
    "passed": "pass passed passing xpassed",
    "failed": "fail failed failing failure failures error errors cancelled uncaught timed",
    "skipped": "skip skips skipped pending todo ignored xfailed expected known incomplete",
    "total": "total tests test run runs ran example examples spec specs completed",
}
_KINDS = {label: kind for kind, labels in _LABELS.items() for label in labels.split()}
_NUMBER_FIRST = re.compile(r"\b(?P<number>\d+) (?:tests? (?=[a-z]))?(?P<label>[a-z]+)")
_LABEL_FIRST = re.compile(
    r"\b(?P<label>[A-Za-z]++)(?:(?<=expected) failures)?[:= ] *+(?P<number>\d+)"
)


def total(runs: Iterable[TestCounts]) -> TestCounts:
    return TestCounts(*map(sum, zip(NO_TESTS, *runs, strict=True)))


def _tally(summary: str, pairs: re.Pattern[str] = _NUMBER_FIRST) -> TestCounts:
    """Add up the labelled numbers. If none is for passed tests, the rest of the total passed."""
    sums: Counter[str | None] = Counter()
    for pair in pairs.finditer(summary):
        sums[_KINDS.get(pair["label"].lower())] += int(pair["number"])
    rest = max(0, sums["total"] - sums["failed"] - sums["skipped"])
    return TestCounts(sums.get("passed", rest), sums["failed"], sums["skipped"])


def numbers_first(pattern: str) -> Reader:
    """Return a reader for summaries such as `2 passed, 1 skipped`."""
    return lambda output: (_tally(found[0]) for found in re.finditer(pattern, output, re.M))


def labels_first(pattern: str) -> Reader:
    """Return a reader for summaries such as `Passed: 2, Skipped: 1`."""
    return lambda output: (
        _tally(found[0], _LABEL_FIRST) for found in re.finditer(pattern, output, re.M)
    )


_PYTEST = re.compile(
    r"(?P<banner>= test session starts =+$)"
    r"|(?P<progress>\[ *\d+(?:%|/\d+)\]$|^[.sxXFE]+$)"
    r"|^(?P<frame>=+ )?(?P<counts>(?:no tests|\d+(?:/\d+)?) [a-z][\w ,()]*?)"
    r" in [\d.]+(?:s| seconds)(?: \([\w:, ]+\))?(?: =+)?$"
    r"|^(?P<table>Results \([\d.]+s\):(?:\n +\d+ [a-z]+)+)",
    re.M,
)
_PYTEST_WORDS = re.compile(r"no tests|\d (?:x?passed|x?failed|skipped|desel|error|warn|tests? col)")


def pytest(output: str) -> Iterable[TestCounts | None]:
    """Take the last summary of each run, as earlier ones were printed by the tests themselves."""
    runs: list[TestCounts | None] = []
    depth, has_begun = 0, True
    for found in _PYTEST.finditer(output):
        is_framed = found["frame"] or found["table"]
        if found["banner"]:
            runs[len(runs) - bool(depth) :] = [None]
            depth, has_begun = depth + 1, False
        elif found["progress"]:
            has_begun = has_begun or not depth
        elif _PYTEST_WORDS.search(found[0]) and (is_framed or not depth):
            # Subtests and collected tests are not tests that ran.
            counts = _tally(re.sub(r"\b\d+ (?:sub)?tests? \w+", "", found[0]))
            is_new = has_begun or (counts == NO_TESTS and not depth)
            runs[len(runs) - (not is_new) :] = [counts]
            depth, has_begun = max(0, depth - 1), False
    return runs


def unittest(output: str) -> Iterator[TestCounts]:
    # A class that is skipped as a whole is not among the tests that ran, but is counted as skipped.
    pattern = r"^(.*)\n-{70}\nRan (\d+) tests? in .*\n(?:.*\n){0,6}?((?:OK|FAILED|NO TESTS).*)"
    for found in re.finditer(pattern, f"\n{output}", re.M):
        counts = _tally(f"Ran {found[2]} {found[3]}", _LABEL_FIRST)
        if not counts.passed and re.fullmatch("[.sxuEF]+", found[1]):
            counts = counts._replace(passed=found[1].count("."))
        yield counts


def cargo(output: str) -> Iterator[TestCounts | None]:
    """Take the last result of each test binary."""
    for index, binary in enumerate(re.split(r"(?m)^running \d+ tests?$", output)):
        results = re.findall(r"(?m)^test result: \w+\. (\d+ passed; \d+ failed; .*)", binary)
        if results or index:
            yield _tally(results[-1]) if results else None


def go(output: str, is_verbose: bool = False) -> Iterator[TestCounts]:
    """Count the tests that have no subtests. Without `-v`, a package counts as one test."""
    is_verbose = is_verbose or bool(re.search(r"(?m)^=== RUN   ", output))
    results: dict[str, str] = {}
    pattern = r"--- (PASS|FAIL|SKIP): (\S+) \(\d|^(ok  |FAIL|\?   )\t\S+(.*)"
    for found in re.finditer(pattern, output, re.M):
        if found[1]:
            results[found[2]] = found[1]
            continue
        parents = {name[:at] for name in results for at, c in enumerate(name) if c == "/"}
        sums = Counter(result for name, result in results.items() if name not in parents)
        has_passed = found[3] == "ok  " and not is_verbose and "[no test" not in found[4]
        failed = sums["FAIL"] or int(found[3] == "FAIL")
        yield TestCounts(sums["PASS"] or int(has_passed), failed, sums["SKIP"])
        results = {}


_NODE_FILE = re.compile(r"(?:ok \d+ -|✔) \S+\.[cm]?[jt]s(?: \([\d.]+ms\))?")


def node(output: str) -> Iterator[TestCounts]:
    """Count a file that reported no test as skipped. Node itself counts it as a passed test."""
    summary = r"^[#ℹ] tests \d+\n(?:[#ℹ] suites \d+\n)?((?:[#ℹ] [a-z]+ \d+\n){5})[#ℹ] duration_ms"
    parts = re.split(summary, output, flags=re.M)
    for report, numbers in zip(parts[::2], parts[1::2], strict=False):
        passed, failed, skipped = _tally(numbers, _LABEL_FIRST)
        # A suite that is named after a file has its indented tests just above its own line.
        empty = sum(
            bool(_NODE_FILE.fullmatch(line)) and not re.match(r"    1\.\.|  [✔✖﹣▶]", above)
            for above, line in pairwise(["", *report.split("\n")])
        )
        yield TestCounts(max(0, passed - empty), failed, skipped + min(passed, empty))


def tap(output: str) -> Iterator[TestCounts | None]:
    """Count the results of each TAP stream, unless it stops short of its plan."""
    # Node's streams are left out, because its own summary is more exact.
    *with_node, last = re.split(r"(?m)^# duration_ms .*", output)
    output = "".join(part.rpartition("TAP version ")[0] for part in with_node) + last
    for index, stream in enumerate(re.split(r"(?m)^TAP version \d+$", output)):
        plans = re.findall(r"(?m)^1\.\.(\d+)", stream)
        if not plans and not index:
            continue
        results = re.findall(r"(?m)^(ok|not ok) \d+(.*)", stream)
        sums = Counter(
            "skip" if re.search(r"(?i)# (?:skip|todo)", rest) else result
            for result, rest in results
        )
        # A plan at the end shows that the run finished, even if the output's start was cut off.
        ends_with_plan = not re.search(r"\n(?:not )?ok \d", stream.rpartition("\n1..")[2])
        is_whole = plans and (len(results) >= sum(map(int, plans)) or (results and ends_with_plan))
        if is_whole or index or results:
            yield TestCounts(sums["ok"], sums["not ok"], sums["skip"]) if is_whole else None


def uvu(output: str) -> Iterator[TestCounts]:
    for found in re.findall(r"(?m)^  Total: +(\d+)\n  Passed: +(\d+)\n  Skipped: +(\d+)$", output):
        ran, passed, skipped = map(int, found)
        yield TestCounts(passed, max(0, ran - passed), skipped)


def ctest(output: str) -> Iterator[TestCounts]:
    """CTest counts a skipped test as passed, and leaves a disabled one out."""
    if re.search(r"(?m)^No tests were found!!!", output):
        yield NO_TESTS
    parts = re.split(r"(?m)^\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)$", output)
    for failed, count, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        unrun = re.findall(r"(?m)^\t *\d+ - .* \((Skipped|Disabled)\)", rest)
        passed = int(count) - int(failed or 0) - unrun.count("Skipped")
        yield TestCounts(max(0, passed), int(failed or 0), len(unrun))


def prove(output: str) -> Iterator[TestCounts]:
    parts = re.split(r"(?m)^Files=\d+, Tests=(\d+),.*\nResult: (\w+)", output)
    for report, count, result in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        failed = sum(map(int, re.findall(r"Tests: \d+ Failed: (\d+)\)", report)))
        skipped = len(re.findall(r"(?im)^ok \d+.*# skip|\. skipped: ", report))
        passed = int(count) - failed - len(re.findall(r"(?im)^ok \d+.*# skip", report))
        yield TestCounts(max(0, passed), failed or int(result == "FAIL"), skipped)


def phpunit(output: str) -> Iterator[TestCounts]:
    pattern = r"^OK \((\d+) tests?, |^Tests: \d+, Assertions: (\d+).*|^No tests executed!"
    for found in re.finditer(pattern, output, re.M):
        counts = TestCounts(int(found[1]), 0, 0) if found[1] else _tally(found[0], _LABEL_FIRST)
        # A class without tests is reported as one test with a warning.
        yield counts._replace(passed=0) if found[2] == "0" and "Warnings" in found[0] else counts


def junit_report(text: str) -> TestCounts:
    """Count the tests of a JUnit XML file, from the attributes of its suites."""
    suites = re.findall(r"<testsuite\s([^<>]{1,2000})>", text)
    return total(_tally(suite.replace('="', "="), _JUNIT_ATTRIBUTE) for suite in suites)


_JUNIT_ATTRIBUTE = re.compile(r"\b(?P<label>tests|failures|errors|skipped)=(?P<number>\d+)")
