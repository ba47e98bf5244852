"""Makes a failure anywhere in a check's pipeline fail the check.

Every command of a pipeline must succeed, and it runs to its end even if `head` or `grep -q` stops
reading. A command that is no test run may fail where the line plainly asks about its output: after
`!`, with its errors redirected before a `grep`, or as a search whose empty result is passed on.

Bash's `pipefail` alone would also fail `passing | head`, where the writer dies of a closed pipe,
and `grep x file | wc -l`, where finding nothing is an answer. So each pipeline is rewritten, in
syntax that bash 3.2 understands.
"""

import re

from awayrun.project.runners import runner_of
from awayrun.project.shell.commands import Command, commands_of, program_name
from awayrun.project.shell.syntax import Pipeline, Stage, UnsupportedSyntaxError, parse
from awayrun.text.shell import only_shows_output

MAX_DISCARDED_BYTES = 16_000_000

_VIEWER = re.compile(r"(?:cat|column|cut|head|less|more|nl|sed|sort|tail|tee|tr|uniq)(?: |$)")
_READS_EVERYTHING = re.compile(r"(?:cat|sort|tail|tee|wc)(?: -\S+| \d+)*$|tee ")
# For these, exit status 1 means that nothing was found, or that the files differ.
_SEARCH = re.compile(r"(?:[efzp]?grep|rg|ag|ack|git grep|diff|cmp)(?: |$)")
_NEVER_ENDS = re.compile(
    r"(?:tail|journalctl|(?:docker|podman|kubectl) (?:\S+ )?logs)"
    r"(?: \S+)*? (?:-[a-z]*[fF]|--follow)|watch |ping (?!.*-c)|while (?:true|:|sleep)"
)
# A command that is no known runner still looks like a test run if it is named like one.
_TEST_WORD = r"\S*(?<![a-z])(?:run|unit)?(?:test|spec|check)s?(?![a-z])"
_TEST_NAME = re.compile(
    rf"(?:tox|nox)\b|make$|(?:(?:ba)?sh (?:-\S+ )*|node |ruby |perl )?{_TEST_WORD}"
    rf"|(?:make|just|rake|npm|pnpm|yarn|bun)(?: run| -\S+)* (?:t$|ci\b|{_TEST_WORD})"
)
_GIVES_UP = re.compile(r"(?:echo [^;&|]*&& |[{(][^})]*)?(?:exit [1-9]|false)")
_OPERATOR_DECIDES = re.compile(r"PIPESTATUS|\+o pipefail|lastpipe")
_ENDLESS_STATUS = 213
# When the reader leaves, `cat` fails and the rest is discarded, so the writer runs to its end.
_RELAY = "{ cat 2>/dev/null || cat >/dev/null; }"
_BOUNDED_RELAY = (
    f"{{ cat 2>/dev/null || [ $(head -c {MAX_DISCARDED_BYTES} | wc -c) -lt {MAX_DISCARDED_BYTES} ]"
    f" || exit {_ENDLESS_STATUS}; }}"
)


def bash_arguments(line: str) -> list[str]:
    """Return the arguments with which `bash` runs this line."""
    if "|" not in line or _OPERATOR_DECIDES.search(line):
        return ["-c", line]
    try:
        return ["-c", _rewritten(line, 0, len(line), parse(line), is_question=False)]
    except UnsupportedSyntaxError:
        return ["-o", "pipefail", "-c", line] if only_shows_output(line) else ["-c", line]


def _rewritten(line: str, start: int, end: int, found: list[Pipeline], is_question: bool) -> str:
    """Return the part of the line from `start` to `end`, with its pipelines rewritten."""
    parts = []
    for index, pipeline in enumerate(found):
        asks = is_question or _is_question(line, pipeline, found[index + 1 : index + 2])
        first = pipeline.stages[0].start if pipeline.negation is None else pipeline.negation
        parts += [line[start:first], _pipeline(line, first, pipeline, asks)]
        start = pipeline.stages[-1].end
    return "".join((*parts, line[start:end]))


def _is_question(line: str, pipeline: Pipeline, following: list[Pipeline]) -> bool:
    """Say whether the line may pass because this pipeline fails, as in `a | grep x && exit 1`."""
    text = line[following[0].stages[0].start :] if following else ""
    if pipeline.operator == "&&" and _GIVES_UP.match(text):
        return True
    return pipeline.is_condition or bool(re.match(r'(?:test|\[\[?) "?\$\?"? (?!-eq 0|==? 0)', text))


def _pipeline(line: str, start: int, pipeline: Pipeline, is_question: bool) -> str:
    stages, is_negated = pipeline.stages, pipeline.negation is not None
    before = line[start : stages[0].start]
    texts = [_rewritten(line, s.start, s.end, s.body, is_question or is_negated) for s in stages]
    if len(stages) == 1:
        return before + texts[0]
    names = [_name(line, stage) for stage in stages]
    only_shows = all(map(_VIEWER.match, names[1:]))
    if (
        pipeline.operator == "&"
        or (is_question and not only_shows)
        or any(map(_NEVER_ENDS.match, names))
        or any("$?" in word for stage in stages for word in stage.words)
    ):
        return line[start : stages[-1].end]
    # In `! a | grep x`, the `!` is about what grep finds.
    negates_last = is_negated and not only_shows
    tests = [_runs_tests(line[stage.start : stage.end]) for stage in stages]
    for at, stage in enumerate(stages):
        if stage.body:
            texts[at] = f"( set +o pipefail; {texts[at]} )"
        if at < len(stages) - 1:
            allowed = "" if tests[at] else _allowed_statuses(stage, names[at:], negates_last)
            texts[at] = _writer(texts[at], stage, names[at + 1 :], allowed, any(tests[: at + 1]))
    if negates_last:
        before, texts[-1] = before[1:], f"{{ ! {texts[-1]}; }}"
    # The space keeps an enclosing `(` from turning this into `((`.
    return f"{before} ( set -o pipefail; {' | '.join(texts)} )"


def _writer(text: str, stage: Stage, readers: list[str], allowed: str, carries_tests: bool) -> str:
    """Return a command that runs to its end, and exits 0 for the statuses in `allowed`."""
    if stage.pipes_errors:
        text += " 2>&1"
    if not all(map(_READS_EVERYTHING.match, readers)):
        text += f" | {_RELAY if carries_tests else _BOUNDED_RELAY}"
        allowed = allowed if carries_tests else f"{allowed}|{_ENDLESS_STATUS}".lstrip("|")
    # A trap is used because `||` would switch off a `set -e` inside the command.
    return f"( trap 'case $? in {allowed}) exit 0;; esac' EXIT; {text} )" if allowed else text


def _allowed_statuses(stage: Stage, names: list[str], negates_last: bool) -> str:
    """Return a `case` pattern for the failures that the operator expects of this command."""
    name, *readers = names
    handles_errors = stage.pipes_errors or any(re.match("[2&]>", r) for r in stage.redirections)
    if negates_last or (handles_errors and any(map(_SEARCH.match, readers))):
        # The statuses left out mean that the command timed out, was not found, or was killed.
        return "?|??|1[01]?|12[0-3]|12[89]|255"
    is_filter = re.search(r" -[a-zA-Z]*[vc]", name) or not all(map(_VIEWER.match, readers))
    # `xargs` turns the status 1 of its command into 123.
    return "1|123" if _SEARCH.match(name) and is_filter else ""


def _name(line: str, stage: Stage) -> str:
    """Return the command without leading assignments and without the program's folder."""
    words = stage.words
    while words and re.match(r"\w+=|xargs$", words[0]):
        words = words[1:]
    return (
        " ".join((program_name(words[0]), *words[1:])) if words else line[stage.start : stage.end]
    )


def _runs_tests(text: str) -> bool:
    return any(map(_is_test_run, commands_of(text, lambda _: "")))


def _is_test_run(command: Command) -> bool:
    return bool(runner_of(command) or _TEST_NAME.match(command.text))
