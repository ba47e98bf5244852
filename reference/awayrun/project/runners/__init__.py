"""Tells whether a check really ran tests, and which of them failed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from awayrun.outcomes import MAX_FAILING_TESTS
from awayrun.project.runners import summaries
from awayrun.project.runners.summaries import TestCounts
from awayrun.project.runners.table import RUNNERS, Runner
from awayrun.project.shell.commands import (
    REMEMBERED_COMMANDS,
    Command,
    Read,
    commands_of,
    read_inside,
)
from awayrun.text.characters import one_line, without_colours

MAX_LINE_CHARACTERS = 400
MAX_HEADLINE_CHARACTERS = 160
MAX_DETAILS_CHARACTERS = 20_000
MAX_TOX_COMMANDS = 50
REMEMBERED_OUTPUTS = 32  # They are few, since one may be as long as 256 KiB.

# Unlike `-v`, this flag is known to `go test` alone, and other go commands ignore it.
_GO_VERBOSE = "-test.v"
_SKIPS_TESTS = re.compile(r" (?:-D ?skipTests|-D ?maven\.test\.skip|-x test|--dry-run|--help)\b")
_STARTS_NO_TESTS = re.compile(r"(?:\[\[?|cat|cd|command|echo|git|grep|mkdir|rm|test|which)(?: |$)")
_ERROR = (
    r"^[# ]*+((?:Exception during run: )?[\w.]*(?:Error|Exception)(?: \[\w+\])?: .+"
    r"|(?:fatal error|error|ERROR|panic)(?:\[\w+\])?: .+"
    r"|PHP (?:Fatal|Parse) error: .+|Can't locate .+"
    r"|\S+(?::\d+|\(\d+,\d+\)): (?:fatal )?error\b.+|\S+\.go:\d+:\d+: .+|\S+\.rb:\d+:.*Error\)"
    r"|\S+ - error TS.+|\w+Error:\n +\S.*|\[ERROR\] \S+:\[\d+,\d+\] .+)"
    r"|^E +(\w+Error\b.*)"
)
# These lines close a run and say nothing about the cause of its failure.
_NOISE = re.compile(
    r"\W*$|\[\w+\] \W*$|.*\b(?:in|after) [\d.]+ ?(?:m?s|seconds)\b|.*\([\d.]+ ?(?:m?s|seconds)\)$"
    r"|\W*(?:Time|Duration|duration_ms|Start at|Total (?:Test )?time|Finished|Snapshots|Ran all"
    r"|Test Suites|Files=|Result:|Node\.js v|Randomized with|npm (?:ERR!|error)|ELIFECYCLE"
    r"|info Visit|error Command failed|(?:FAIL|OK|PASS)$|(?:FAIL|ok  )\t|\d+ actionable)"
    r"|g?make(?:\[\d+\])?: (?:\*\*\* \[|Leaving)|\s+at |.*=setup\["
)


def count_tests(output: str, variables: Mapping[str, str] | None = None) -> TestCounts | None:
    """Add up the runners' summaries. Return None if there is none, or if a run was cut short.

    `variables` are those from `summary_variables`, if the check ran with them.
    """
    return _counts(output, _GO_VERBOSE in (variables or {}).get("GOFLAGS", ""))


@lru_cache(maxsize=REMEMBERED_OUTPUTS)
def _counts(output: str, is_go_verbose: bool) -> TestCounts | None:
    text = _plain(output)
    found = {runner.name: list(runner.summary(text)) for runner in RUNNERS}
    if is_go_verbose:
        found["go"] = list(summaries.go(text, is_verbose=True))
    included = {name for runner in RUNNERS if found[runner.name] for name in runner.includes}
    runs = [run for name in found.keys() - included for run in found[name]]
    return summaries.total(filter(None, runs)) if runs and None not in runs else None


def expects_summary(command: str, output: str, read: Read) -> bool:
    """Say whether this shell line, if it exits 0, must have printed a known runner's summary.

    `read` returns the text of a file of the project, or "" if there is no such file.
    """
    text, commands = _plain(output), commands_of(command, read)
    # Tox prints each command before it runs it.
    for line in re.findall(r"(?m)^\S+: commands\[\d+\][^>\n]*> (.+)", text)[:MAX_TOX_COMMANDS]:
        if tox := next((each for each in commands if re.match(r"tox\b", each.text)), None):
            commands += (replace(tox, words=each.words) for each in commands_of(line, read))
    runs = [(each, runner) for each in commands if (runner := runner_of(each))]
    if any(_is_filtered(each, runner) for each, runner in runs):
        return False
    shown = [each for each, runner in runs if not (each.may_fail or _is_silent(each, runner, read))]
    if any(not each.may_not_run for each in shown):
        return True
    commands = [each for each in commands if not _STARTS_NO_TESTS.match(each.text)]
    if len(shown) < len(runs) or any(each.may_fail or _is_filtered(each) for each in commands):
        return False
    return bool(commands) and _has_banner(text)


@lru_cache(maxsize=REMEMBERED_OUTPUTS)
def _has_banner(text: str) -> bool:
    return any(_search(runner.banner, text) for runner in RUNNERS)


def summary_variables(command: str, read: Read) -> dict[str, str]:
    """Return the variables with which this line's runner reports each test.

    Without them, `go test` prints `ok` even if every test was skipped.
    """
    commands = commands_of(command, read)
    runs = [each for each in commands if (runner := runner_of(each)) and runner.name == "go"]
    # A line or Makefile that sets GOFLAGS itself may replace the flag, or hand it to `go build`.
    mentions = [read("Makefile") if each.text.startswith("make") else "" for each in commands]
    mentions += (" ".join((*each.variables, *each.words)) for each in commands)
    if not runs or any("GOFLAGS" in each for each in mentions):
        return {}
    if not expects_summary(command, "", read):
        return {}
    return {"GOFLAGS": _GO_VERBOSE}


def report_patterns(command: str, read: Read) -> list[str]:
    """Return glob patterns for the result files that this line's runners write.

    They hold the counts where none are printed, as with Gradle and `mvn -q`.
    """
    commands = [each for each in commands_of(command, read) if not _SKIPS_TESTS.search(each.text)]
    runners = filter(None, (runner_of(c) for c in commands if not (c.may_fail or c.may_not_run)))
    return sorted({pattern for runner in runners for pattern in runner.reports})


def count_reports(texts: Iterable[str]) -> TestCounts:
    """Add up the JUnit XML files that `report_patterns` matched."""
    return summaries.total(map(summaries.junit_report, texts))


@lru_cache(maxsize=REMEMBERED_COMMANDS)
def runner_of(command: Command) -> Runner | None:
    """Return the known runner that this command starts."""
    # `node node_modules/.bin/jest` starts jest.
    texts = [command.text]
    if texts[0].startswith("node "):
        texts += (replace(command, words=(w,)).text for w in command.words if "node_modules" in w)
    matches = (r for r in RUNNERS for text in texts if re.match(f"(?:{r.command})(?: |$)", text))
    return next(matches, None)


def failing_tests(output: str) -> list[str]:
    """Return the names of the first failing tests, each once."""
    names = dict.fromkeys(_captured(found) for found, _ in _failures(_plain(output)))
    return [one_line(name, MAX_HEADLINE_CHARACTERS) for name in list(names)[:MAX_FAILING_TESTS]]


@lru_cache(maxsize=REMEMBERED_OUTPUTS)
def headline(output: str) -> str:
    """Return the first failing test with its error, or the first error, or the last useful line."""
    text = _plain(output)
    if failures := _failures(text):
        found, runner = failures[0]
        name = _captured(found)
        details = _search(runner.details.replace("NAME", re.escape(name)), text[: found.start()])
        rest = text[(details or found).end() :][:MAX_DETAILS_CHARACTERS]
        error = _search(runner.error or _ERROR, rest)
        if not error and re.search(r"\.[cm]?[jt]s$", name):
            error = _search(_ERROR, text)  # A file that fails to load has printed its error before.
        name = one_line(name, MAX_HEADLINE_CHARACTERS * 2 // 3)
        line = f"{name}: {_captured(error)}" if error else f"{name} failed"
    elif error := _search(_ERROR, text[max(0, text.rfind("Traceback (most recent call")) :]):
        line = _captured(error)
    elif count_tests(output) == summaries.NO_TESTS:
        line = "No test ran."
    else:
        line = next((each for each in reversed(text.split("\n")) if not _NOISE.match(each)), "")
    return one_line(line.strip(), MAX_HEADLINE_CHARACTERS)


@lru_cache(maxsize=REMEMBERED_OUTPUTS)
def _plain(output: str) -> str:
    """Remove colours and shorten long lines, which keeps every search linear in time."""
    half = MAX_LINE_CHARACTERS // 2
    lines = (line.rstrip() for line in re.split(r"\r*+\n|\r++", without_colours(output)))
    return "".join(f"{line[:half]}{line[half:][-half:]}\n" for line in lines)


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.M) if pattern else None


def _captured(found: re.Match[str]) -> str:
    return " ".join(next(filter(None, found.groups()), "").split())


@lru_cache(maxsize=REMEMBERED_OUTPUTS)
def _failures(text: str) -> tuple[tuple[re.Match[str], Runner], ...]:
    found: list[tuple[re.Match[str], Runner]] = []
    for runner in RUNNERS:
        pattern = runner.failure if _search(runner.failure, text) else runner.other_failure
        found += ((each, runner) for each in re.finditer(pattern or "(?!)", text, re.M))
    return tuple(sorted(found, key=lambda pair: pair[0].start()))


def _is_filtered(command: Command, runner: Runner | None = None) -> bool:
    """Say whether a pipe or a redirection may keep the summary out of the check's output."""
    kept = r"cat(?: -)?|tee(?: .*)?"
    if runner and runner.name == "pytest" and command.depth == 1:
        # Its summary is its last line. A few lines are room for a warning as Python exits.
        kept += r"|tail(?: -(?:n ?)?(?:[3-9]|\d\d+))?"
    return command.is_redirected or not all(re.fullmatch(kept, each) for each in command.readers)


def _is_silent(command: Command, runner: Runner, read: Read) -> bool:
    """Say whether the command's options or the runner's settings leave out the summary."""
    options = " ".join(command.words[1:])
    named = re.findall(r"(?:^| )(?:-c|--config(?:-file|uration)?)[= ](\S+)", options)
    for name in (*runner.settings, *named):
        if name.isupper():
            options += "".join(
                f" {each.partition('=')[2]}"
                for each in command.variables
                if each.startswith(f"{name}=")
            )
            continue
        for path in _places(command, name):
            text = read_inside(read, path)
            if _search(runner.silent_setting, text):
                return True
            options += f" {_options_in(text, name, runner)}"
    words = options.split()
    flags = "".join(re.findall(r"(?<!\S)-([qvxsl]+)(?=r[a-zA-Z]+\b|\s|$)", options))
    quietness = flags.count("q") + words.count("--quiet") - flags.count("v")
    if runner.name == "pytest" and quietness - words.count("--verbose") > 1:
        return True
    silent = rf"(?:^| )(?:-h|--help|--version|{runner.silent_option or '-h'})(?:[ =]|$)"
    return bool(re.search(silent, " ".join(words)))


def _places(command: Command, name: str) -> set[str]:
    """Return where a settings file may be: in or above the folder, or beside the named tests."""
    paths = (command.path(word) for word in command.words[1:20] if not word.startswith("-"))
    folders = [path.partition("::")[0].split("/")[:8] for path in (command.folder, *paths)]
    above = {"/".join(parts[:count]) for parts in folders for count in range(len(parts) + 1)}
    return {Command(folder=folder).path(name) for folder in above if not folder.endswith(".py")}


def _options_in(text: str, name: str, runner: Runner) -> str:
    """Return the command-line options that a settings file holds."""
    if runner.name == "pytest":
        values = re.findall(r"(?m)^[ \t]*addopts *[=:](.*(?:\n[ \t\"'-].*)*)", text)
        return re.sub(r"(?m)#.*|[\"',\[\]]", " ", "\n".join(values))
    return text if name.endswith((".opts", ".config", ".rspec", ".proverc")) else ""
