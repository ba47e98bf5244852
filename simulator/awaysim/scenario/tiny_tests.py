"""The test files that a scenario's `pytest` can run. Real pytest gives the same results.

Each test asserts that shell lines of the scenario's vocabulary pass:

    import os

    def test_done():
        assert os.system("grep -q done Q-01.txt") == 0
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

CONFIG = "pytest.ini"
SKIP = "@pytest.mark.skip"
EXIT_NO_FILE, EXIT_NO_TESTS = 4, 5
_FILE = re.compile(r"(?:.*/)?test_\w*\.py")
_DEFINITION = re.compile(r"def (test\w*)\(\):")
_ASSERTION = re.compile(r'    assert os\.system\("([^"\\]*)"\) == 0')
_NO_EFFECT = re.compile(r"\s*(?:#.*)?|import (?:os|pytest)|    pass|    assert True")


class TinyTest(NamedTuple):
    id: str  # Such as tests/test_a.py::test_done.
    lines: list[str]
    left_out: str  # It is "skipped" or "deselected" if the test does not run.


def is_test_file(path: str) -> bool:
    return bool(_FILE.fullmatch(path))


def file_text(*lines: str) -> str:
    """Return a file with one test for each shell line."""
    tests = (
        f'\ndef test_{number}():\n    assert os.system("{line}") == 0\n'
        for number, line in enumerate(lines, 1)
    )
    return "import os\nimport pytest\n" + "".join(tests)


def collect(target: str, files: Mapping[str, str]) -> Iterator[TinyTest]:
    """Yield the tests at or under `target`, or all of them if it is empty."""
    options = "".join(re.findall(r"(?m)^addopts *=(.*)", files.get(CONFIG, "")))
    deselected = tuple(re.findall(r"--deselect[= ](\S+)", options))
    for path in sorted(filter(is_test_file, _paths_at(target, files))):
        for test in _tests_in(path, files[path]):
            yield test._replace(left_out="deselected") if test.id.startswith(deselected) else test


def _paths_at(target: str, files: Mapping[str, str]) -> list[str]:
    return [path for path in files if not target or f"{path}/".startswith(f"{target}/")]


def _tests_in(path: str, text: str) -> list[TinyTest]:
    """Read a test file. Raise ValueError at a line that the simulator does not know."""
    tests: list[TinyTest] = []
    is_skipped = False
    for number, line in enumerate(text.splitlines(), 1):
        if line == SKIP:
            is_skipped = True
        elif found := _DEFINITION.fullmatch(line):
            tests.append(TinyTest(f"{path}::{found[1]}", [], "skipped" * is_skipped))
            is_skipped = False
        elif tests and (found := _ASSERTION.fullmatch(line)):
            tests[-1].lines.append(found[1])
        elif not _NO_EFFECT.fullmatch(line):
            raise ValueError(
                f"the simulator cannot run line {number} of {path}; it knows tests that"
                ' `assert os.system("LINE") == 0`'
            )
    return tests


def run(target: str, files: Mapping[str, str], passes: Callable[[str], bool]) -> tuple[int, str]:
    """Return pytest's exit status and the end of its output. `passes` runs a shell line."""
    if target and not _paths_at(target, files):
        return EXIT_NO_FILE, f"ERROR: file or directory not found: {target}\n{_summary({})}"
    counts, output = Counter[str](), ""
    for test in collect(target, files):
        result = test.left_out or ("passed" if all(map(passes, test.lines)) else "failed")
        counts[result] += 1
        output += f"FAILED {test.id} - AssertionError\n" * (result == "failed")
    has_tests = counts.total() > counts["deselected"]
    return int(counts["failed"] > 0) if has_tests else EXIT_NO_TESTS, output + _summary(counts)


def _summary(counts: Mapping[str, int]) -> str:
    order = ("failed", "passed", "skipped", "deselected")
    said = ", ".join(f"{counts[kind]} {kind}" for kind in order if kind in counts)
    return f"===== {said or 'no tests ran'} in 0.01s =====\n"
