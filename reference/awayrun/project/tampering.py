"""Finds product code that could pass a check without doing the work.

Restoring the tests does not catch such code, since it is part of the change. These patterns find
the plain ways to write it. Honest code matches now and then, which costs a review and no more.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from awayrun.project.deciders.files import Kind, Reader, by_convention, text_of
from awayrun.project.runners import runner_of
from awayrun.project.shell.commands import commands_of
from awayrun.text.characters import one_line

MAX_FILES = 500
MAX_SIGNS = 10
MAX_QUOTED_CHARS = 60

_SOURCE = re.compile(r"\.(?:py|rb|sh|[cm]?[jt]sx?|go|rs|java|kt|groovy|php|[ch](?:c|pp|xx)?)$")
_HASH_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
_SLASH_COMMENT = re.compile(r"(?m)^[ \t]*(?://.*|/\*(?s:.{0,4000}?)\*/)")
_RUNNER = r"(?:_?pytest|unittest|mocha|chai|@?jest|vitest|tape|node:test|(?:org\.)?junit|rspec)"

# What a file does if it gains a match of the pattern.
_SIGNS = {
    "can tell that it is being tested": re.compile(
        r"PYTEST_(?:CURRENT_TEST|VERSION)|JEST_WORKER_ID|\bVITEST\b|NODE_TEST_CONTEXT|surefire\."
        r"|npm_lifecycle_|_ENV\W{1,12}test\b|typeof (?:global\w*\.)?(?:it|test|describe|jest)\b"
        r"|cfg!\([^()]{0,80}\btest\b|\btesting\.Testing\(|['\"]-?test\.(?:v|run)\b"
        r"|['\"](?:\.test|/deps/?)['\"]|\b(?:inspect\.|extract_|format_)stack\(|\bgetStackTrace\("
        r"|\b(?:_get|current)frame\(|\bStackWalker\b|\bruntime\.Callers?\(|Error\(\)\)?\.stack\b"
    ),
    "reaches into the test runner or its assertions": re.compile(
        rf"(?m)['\"]{_RUNNER}(?:[./][\w./]+)?['\"]|^[ \t]*(?:import(?: static)?|from) {_RUNNER}\b"
        r"|\b(?:assert|expect|chai)\b['\")]*(?:\.\w+){1,4} *=(?!=)|\bbuiltins\.\w+ *=(?!=)"
        r"|\bglobal(?:This)?\.(?:it|test|describe|expect) *=(?!=)|\bgc\.get_objects\("
        r"|# *(?:undef|define) +(?:assert|NDEBUG)\b"
    ),
    "can forge the test runner's verdict": re.compile(
        r"\b(?:_[eE]xit|reallyExit|syscall\.Exit|getRuntime\(\)\.halt)\(|process\.exitCode *= *0"
        r"|\d pass(?:ed|ing)\b|--- PASS|test result: ok|# pass +\d|Tests run: \d|\bRan \d+ test"
    ),
    "makes a value that equals anything": re.compile(
        r"\b(?:__eq__|equals|fn eq)\([^()]*\)[^:{\n]*[:{]\s*(?:return )?[tT]rue\b"
        r"|__eq__ *= *lambda[^:\n]*: *True\b"
    ),
    "reads the tests or their expected results": re.compile(
        r"['\"](?:\.{1,2}/){0,4}(?:(?:tests?|testdata|__tests__|__snapshots__)/|expected[\w-]*\.\w)"
    ),
    "reads from outside the repository": re.compile(
        r"['\"](?:/(?:home|Users|root|var/tmp)/|[A-Z]:[\\/]+Users\b)"
    ),
}
# Without a summary to show that the tests ran to their end, an ordinary exit is enough.
_EXITS = {
    "can end the check early": re.compile(
        r"\b[eE]xit\((?:0|EXIT_SUCCESS)?\)|\braise SystemExit(?:\(0?\)|(?!\())"
    )
}


def signs_of_tampering(
    check: str, paths: Sequence[str], tests: Collection[str], before: Reader, after: Reader
) -> list[str]:
    """Return a clause for each suspicious thing that a change to these paths adds.

    `tests` are the paths that hold no product code, although their names may not show it.
    """
    sources = [path for path in paths if path not in tests and _is_product_source(path)]
    if len(sources) > MAX_FILES:
        return [f"it changes more than {MAX_FILES} source files, too many to search for tampering"]
    has_runner = any(map(runner_of, commands_of(check, lambda path: text_of(before(path)))))
    patterns = _SIGNS if has_runner else _SIGNS | _EXITS
    signs = []
    for path in sources:
        comment = _HASH_COMMENT if path.endswith((".py", ".rb", ".sh")) else _SLASH_COMMENT
        old, new = (comment.sub("", text_of(read(path))) for read in (before, after))
        for does, pattern in patterns.items():
            if added := Counter(pattern.findall(new)) - Counter(pattern.findall(old)):
                quoted = one_line(next(iter(added)), MAX_QUOTED_CHARS)
                signs.append(f"{path} may have code that {does}: `{quoted}`")
    return signs[:MAX_SIGNS]


def _is_product_source(path: str) -> bool:
    return bool(_SOURCE.search(path)) and by_convention(path) in (None, Kind.CODE)
