"""Finds what a change does to tests that the operator should look at."""

import re
from collections.abc import Callable, Sequence

from awayrun.ports import Change
from awayrun.text.characters import some_of

_TEST_PATH = re.compile(r"(?i:test|spec)|\.rs$")
_TEST_DEFINED = re.compile(
    r"\bdef test|\bfunc Test|#\[(?:\w+::)?test\b|@Test\b|\[(?:Test|Fact)\]|\b(?:it|test)[ (]['\"`]"
)
_TEST_SKIPPED = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|\.skipTest\(|\bt\.Skip|#\[ignore"
    r"|@(?:Disabled|Ignore|skip)\b|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\b"
)


def flags_of(changes: Sequence[Change], diff: Callable[[], str]) -> list[str]:
    touched = [each for each in changes if each.status != "A" and _TEST_PATH.search(each.path)]
    if not touched:
        return []
    flags = weakened_tests(diff())
    deleted = [change.path for change in touched if change.status == "D"]
    return [*flags, f"deletes {some_of(deleted)}"] if deleted else flags


def weakened_tests(diff: str) -> list[str]:
    """Return a clause each for the tests that a patch removes, and for those that it skips."""
    removed = skipped = 0
    for line in diff.split("\n"):
        sign = {"+": 1, "-": -1}.get(line[:1], 0)
        removed -= sign * bool(sign and _TEST_DEFINED.search(line))
        skipped += sign * bool(sign and _TEST_SKIPPED.search(line))
    counts = (("removes", removed), ("skips", skipped))
    return [f"{verb} {count} test(s)" for verb, count in counts if count > 0]
