"""Whether work that ended normally may be called done. The model's word is never enough."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from awayrun.core.journal.records import Check, Result, RowRecord
from awayrun.core.queue.row import goal_of
from awayrun.core.text.characters import one_line

MAX_PATHS_NAMED = 5
MAX_SUBJECT_CHARS = 72

_TEST_PATH = re.compile(r"(?i:test|spec)|\.rs$")
_TEST_DEFINED = re.compile(
    r"\bdef test|\bfunc Test|#\[(?:\w+::)?test\b|@Test\b|\[(?:Test|Fact)\]|\b(?:it|test)[ (]['\"`]"
)
_TEST_SKIPPED = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|\.skipTest\(|\bt\.Skip|#\[ignore"
    r"|@(?:Disabled|Ignore|skip)\b|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\b"
)


def outside_scope(paths: Sequence[str], scope: Sequence[str]) -> list[str]:
    """As in a git pathspec, `*` crosses folders and a folder covers all that is in it."""
    plain = [glob.removeprefix("./").strip("/") for glob in scope]
    if not plain or "." in plain or "" in plain:
        return []
    globs = {form for glob in plain for form in (glob, glob.replace("**/", ""), f"{glob}/*")}
    return [
        path
        for path in paths
        if path not in plain and not any(fnmatchcase(path, glob) for glob in globs)
    ]


def some_of(paths: Sequence[str]) -> str:
    more = len(paths) - MAX_PATHS_NAMED
    return ", ".join(paths[:MAX_PATHS_NAMED]) + (f" and {more} more" if more > 0 else "")


def holds_expected(output: str, expect: str) -> bool:
    """A count must match whole: 19 passed is not 9 passed."""
    at = output.find(expect)
    while at >= 0:
        before, after = output[at - 1 : at], output[at + len(expect) : at + len(expect) + 1]
        if not (expect[:1].isdigit() and before.isdigit()) and not (
            expect[-1:].isdigit() and after.isdigit()
        ):
            return True
        at = output.find(expect, at + 1)
    return False


def objection(record: RowRecord, changed: bool) -> str:
    """Why the row is not done even if its check passes."""
    row, launch = record.row, record.last_work
    answer = launch.answer
    if answer.status == "unfinished" and row.agent != "project":
        return f"the agent left it unfinished: {answer.follow_on or answer.summary}"
    if launch.kind != "ok" and not row.check:
        return "it has no check that could show it finished"
    if changed:
        return ""
    if launch.denials and not answer.sources and not answer.rows:
        return f"the agent changed nothing, and was denied: {some_of(launch.denials)}"
    if answer.status == "no_change_needed":
        return ""
    if row.agent == "discover" and answer.status:
        return ""
    if row.agent == "researcher" and (answer.sources or launch.summary):
        return ""
    return "the agent changed nothing"


def result_of(record: RowRecord, changed: bool) -> Result:
    if not record.row.check:
        said_so = record.last_work.answer.status == "no_change_needed"
        return "no-op" if said_so and not changed else "unverified"
    return "verified" if changed else "no-op"


def evidence_of(record: RowRecord, commit: str) -> str:
    row, answer = record.row, record.last_work.answer
    parts = [commit[:7] or "no change"]
    if row.check:
        parts.append(row.expect or "check passed")
    else:
        parts.append("no check")
    if answer.sources:
        parts.append("sources: " + some_of(answer.sources))
    return "; ".join(parts)


def failure_of(check: Check, set_aside: Sequence[str] = ()) -> tuple[str, str]:
    """For the row's evidence, and for the next attempt's prompt."""
    said = f"{check.command}\n{check.output}"
    missed = [path for path in set_aside if path in said and _names(said, path)]
    hint = f"; git ignores {some_of(missed)}, so that cannot land" if missed else ""
    last_line = check.output.rstrip().rpartition("\n")[2]
    return (
        f"{check.purpose} failed ({check.problem}{hint})" + (f": {last_line}" if last_line else ""),
        f"The watchdog ran the {check.purpose} `{check.command}` on your work, without the"
        f" git-ignored files that you made. It failed ({check.problem}{hint}). Its output ends:\n\n"
        f"{check.output}",
    )


def _names(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-])", text))


def commit_message(record: RowRecord) -> str:
    row = record.row
    kind = {"researcher": "docs", "mechanical-worker": "chore"}.get(row.agent, "feat")
    subject = one_line(f"{kind}(away): {row.id} {goal_of(row.item)}", MAX_SUBJECT_CHARS)
    trailers = f"Away-Row: {row.id}" + (f"\nAway-Check: {row.check}" if row.check else "")
    return "\n\n".join(filter(None, (subject, record.last_work.answer.summary, trailers)))


def may_hold_tests(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def weakened_tests(diff: str) -> list[str]:
    """What a patch does to tests that the operator should look at."""
    removed = skipped = 0
    for line in diff.split("\n"):
        sign = {"+": 1, "-": -1}.get(line[:1], 0)
        removed -= sign * bool(sign and _TEST_DEFINED.search(line))
        skipped += sign * bool(sign and _TEST_SKIPPED.search(line))
    counts = (("removes", removed), ("skips", skipped))
    return [f"{verb} {count} test(s)" for verb, count in counts if count > 0]
