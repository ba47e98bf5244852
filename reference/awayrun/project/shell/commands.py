"""Finds the commands that a shell line runs, also behind wrappers, scripts and make targets.

It reads only what is plain to see. A command that it cannot follow is returned as it stands.
"""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from awayrun.project.shell.syntax import Pipeline, Stage, UnsupportedSyntaxError, parse

MAX_DEPTH = 8
MAX_SCRIPTS = 100
MAX_SCRIPT_CHARACTERS = 50_000
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # This is the order in which make looks.
REMEMBERED_COMMANDS = 1024  # A night runs the same few lines again and again.

Read = Callable[[str], str]

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# Each of these runs the command that follows its own options.
_WRAPPER = re.compile(
    r"(?:env|exec|command|nice|nohup|time|timeout|stdbuf|xvfb-run|npx|pnpx|bunx|uvx|cross-env"
    r"|c8|nyc|php|(?:uv|poetry|pipenv|pdm|hatch|rye|pixi|coverage) run"
    r"|(?:npm|pnpm|yarn|bundle|composer) (?:exec|dlx))(?= )"
)
_OPTIONS_WITH_VALUE = (
    r"-[Cdkpsu]|--(?:with(?:-[a-z]+)?|python|group|extra|package|project|directory|env-file"
    r"|source|rcfile|signal|kill-after)"
)
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_PYTHON = re.compile(r"python[\d.]*|pypy3?|py")
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da|z)?sh\b")
_MAKE_VARIABLE = re.compile(r"(?:export +)?(\w+) *([:?+]{0,2})= *(.*)")
_MAKE_RULE = re.compile(r"([^\s:=#][^:=#]*)::?([^=#;]*)(?:;(.*)|#.*)?")


@dataclass(frozen=True)
class Command:
    """A program with its arguments, and the circumstances in which it runs."""

    words: tuple[str, ...] = ()
    folder: str = ""
    variables: tuple[str, ...] = ()  # Each is `NAME=value`.
    readers: tuple[str, ...] = ()  # The commands that its output is piped through.
    is_redirected: bool = False
    may_fail: bool = False  # The line can succeed although this command fails.
    may_not_run: bool = False
    depth: int = 0

    @cached_property
    def text(self) -> str:
        """Return the command on one line, without the program's folder or extension."""
        return " ".join((program_name(self.words[0]), *self.words[1:]))

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, name))


def program_name(word: str) -> str:
    return re.sub(r"\.(?:exe|cmd|bat)$|(?<=\w)@.*", "", re.split(r"[/\\]", word)[-1])


def commands_of(line: str, read: Read) -> list[Command]:
    """Return each command of the line. `read` returns the text of a project's file, or ""."""
    commands, paths = _commands_without_files(line)
    return list(_Search(read).script(line, Command()) if any(map(read, paths)) else commands)


@lru_cache(maxsize=REMEMBERED_COMMANDS)
def _commands_without_files(line: str) -> tuple[tuple[Command, ...], tuple[str, ...]]:
    """Return the line's commands in a project that has no files, and the paths looked for."""
    files: defaultdict[str, str] = defaultdict(str)
    commands = tuple(_Search(files.__getitem__).script(line, Command()))
    return commands, tuple(files)


class _Search:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._scripts_left = MAX_SCRIPTS

    def read(self, outer: Command, name: str) -> str:
        return read_inside(self._read, outer.path(name))

    def script(self, text: str, outer: Command) -> Iterator[Command]:
        self._scripts_left -= 1
        if outer.depth > MAX_DEPTH or self._scripts_left < 0 or len(text) > MAX_SCRIPT_CHARACTERS:
            return
        try:
            pipelines = parse(text)
        except UnsupportedSyntaxError:
            # What such a script does with its output is unknown, unless it plainly does nothing.
            is_plain = not re.search(r"\||>(?!&[12])|\$\((?!dirname)", text)
            yield replace(outer, words=(":",), is_redirected=outer.is_redirected or not is_plain)
            return
        yield from self.pipelines(pipelines, replace(outer, depth=outer.depth + 1))

    def pipelines(self, pipelines: list[Pipeline], outer: Command) -> Iterator[Command]:
        may_not_run = outer.may_not_run
        for index, pipeline in enumerate(pipelines):
            may_fail = outer.may_fail or _may_fail(pipelines, index)
            for place, stage in enumerate(pipeline.stages, 1):
                readers = tuple(" ".join(each.words) for each in pipeline.stages[place:])
                command = replace(
                    outer,
                    words=tuple(stage.words),
                    readers=readers + outer.readers,
                    is_redirected=outer.is_redirected or _is_redirected(stage),
                    may_fail=may_fail,
                    may_not_run=may_not_run or stage.keyword not in ("", "(", "{"),
                )
                yield from self.pipelines(stage.body, command)
                yield from self.command(command)
            outer = _after(pipeline.stages[0], outer)
            is_chained = may_not_run and pipeline.operator == "&&"
            may_not_run = outer.may_not_run or pipeline.operator == "||" or is_chained

    def command(self, command: Command) -> Iterator[Command]:
        command = _unwrapped(command)
        if not command.words:
            return
        yield command
        program, arguments = program_name(command.words[0]), command.words[1:]
        if program in ("npm", "pnpm", "yarn", "bun"):
            yield from self.package_script(program, command)
        elif program in ("make", "gmake"):
            yield from self.make(command)
        elif program in ("sh", "bash", "zsh", "dash"):
            rest = _without_options(arguments, "-[a-z]*o")
            if rest and any(re.fullmatch("-[a-z]*c", word) for word in arguments):
                yield from self.script(rest[0], command)
            elif rest and "-n" not in arguments:
                yield from self.script_file(self.read(command, rest[0]), rest[1:], command)
        elif "/" in command.words[0]:
            text = self.read(command, command.words[0])
            if _SHELL_SCRIPT.match(text) and program not in ("gradlew", "mvnw"):
                yield from self.script_file(text, arguments, command)

    def script_file(self, text: str, given: tuple[str, ...], outer: Command) -> Iterator[Command]:
        return self.script(re.sub(r'"\$@"|\$[@*]', lambda _: shlex.join(given), text), outer)

    def package_script(self, manager: str, command: Command) -> Iterator[Command]:
        command, words = _in_folder(command, command.words[1:])
        words = tuple(word for word in words if word not in ("-s", "--silent"))
        if words[:1] in (("run",), ("run-script",)):
            words = words[1:]
        elif manager == "bun":
            return
        own = words[: words.index("--")] if "--" in words else words
        if not own or any(re.match("-[wr]|--(workspace|filter|recursive)", word) for word in own):
            return
        name = "test" if words[0] == "t" else words[0]
        given = words[len(own) :] if manager == "npm" else words[1:]
        given = (*(_positional(own[1:]) if manager == "npm" else ()), *given)
        script = package_scripts(self.read(command, "package.json")).get(name)
        if script is not None:
            arguments = shlex.join(word for word in given if word != "--")
            yield from self.script(f"{script} {arguments}", command)
        elif manager != "npm":
            yield from self.script(shlex.join(words), command)

    def make(self, command: Command) -> Iterator[Command]:
        command, words = _in_folder(command, command.words[1:])
        if not all(re.fullmatch(r"[^-].*|-[skBj]+\d*|--silent|--no-print-d.*", w) for w in words):
            return
        text = next(filter(None, (self.read(command, name) for name in MAKEFILES)), "")
        given = dict(word.split("=", 1) for word in words if "=" in word)
        rules, variables = _makefile(text[:MAX_SCRIPT_CHARACTERS], given)
        assignments = (f"{name}={value}" for name, value in variables.items())
        command = replace(command, variables=(*command.variables, *assignments))
        targets = [word for word in _positional(words) if "=" not in word and not word.isdigit()]
        default = variables.get("DEFAULT_GOAL") or next(iter(rules), "")
        targets = list(dict.fromkeys(targets or [default]))
        for target in targets:
            needs, recipe = rules.pop(target, ([], []))
            # A prerequisite that is a file may be up to date, and then its recipe does not run.
            targets.extend(name for name in needs if not re.search("[./]", name))
            for line, is_conditional in recipe:
                line = _expanded(line, variables).lstrip("@+ \t")
                inner = replace(
                    command,
                    may_fail=command.may_fail or line.startswith("-"),
                    may_not_run=command.may_not_run or is_conditional,
                )
                yield from self.script(line.lstrip("-@"), inner)


def read_inside(read: Read, path: str) -> str:
    """Return a file's text, or "" if the path leaves the project or holds a variable."""
    return "" if re.match(r"[/~]|\.\.", path) or "$" in path else read(path)


def _may_fail(pipelines: list[Pipeline], index: int) -> bool:
    if pipelines[index].negation is not None or pipelines[index].is_condition:
        return True
    while index < len(pipelines) - 1 and pipelines[index].operator == "&&":
        index += 1
    if index == len(pipelines) - 1:
        return pipelines[index].operator == "&"
    following = pipelines[index + 1].stages[0]
    words = " ".join((following.body[-1].stages[0] if following.body else following).words)
    if pipelines[index].operator == "||":
        return not re.fullmatch(r"false|exit(?: [^0].*)?", words)
    return pipelines[index].operator == "&" or bool(re.match(r"(?:test|\[\[?) \$\?", words))


def _is_redirected(stage: Stage) -> bool:
    return any(">" in each and not re.search(">&[12]$", each) for each in stage.redirections)


def _after(stage: Stage, outer: Command) -> Command:
    """Return the circumstances of later commands, which `cd`, `export` and `exec` change."""
    words = stage.words
    if words[:1] == ["cd"] and len(words) == 2 and "$" not in words[1]:
        return replace(outer, folder=outer.path(words[1]))
    if words == ["exec"] and _is_redirected(stage):
        return replace(outer, is_redirected=True)
    if all(word == "export" or _ASSIGNMENT.match(word) for word in words):
        return replace(outer, variables=(*outer.variables, *words))
    return outer


def _unwrapped(command: Command) -> Command:
    """Take off assignments and wrappers such as `uv run` and `python -m`."""
    for _ in range(MAX_DEPTH * 4):
        words = command.words
        if not words or words[:2] == ("command", "-v"):
            break
        if _ASSIGNMENT.match(words[0]):
            command = replace(command, words=words[1:], variables=(*command.variables, words[0]))
        elif wrapper := _WRAPPER.match(command.text):
            words = words[len(wrapper[0].split()) :]
            rest = _without_options(words)
            command = replace(_in_folder(command, words[: len(words) - len(rest)])[0], words=rest)
        elif _PYTHON.fullmatch(program_name(words[0])) and "-c" not in words[:2] and words[1:]:
            command = replace(command, words=_without_options(words[1:], "-[WX]"))
        else:
            break
    return command


def _without_options(words: tuple[str, ...], valued: str = _OPTIONS_WITH_VALUE) -> tuple[str, ...]:
    """Drop the options at the start, with their values and with numbers such as a time limit."""
    at = 0
    while at < len(words) and re.fullmatch(r"-.*|[\d.]+[smh]?", words[at]):
        at += 2 if re.fullmatch(valued, words[at]) else 1
    return words[at:]


def _positional(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in words if not word.startswith("-"))


def _in_folder(command: Command, words: tuple[str, ...]) -> tuple[Command, tuple[str, ...]]:
    """Apply an option such as `-C folder`, and return the other words too."""
    for at, word in enumerate(words):
        option, _, value = word.partition("=")
        if option in _FOLDER_OPTIONS and (value or words[at + 1 :]):
            rest = words[:at] + words[at + (1 if value else 2) :]
            return replace(command, folder=command.path(value or words[at + 1])), rest
    return command, words


def package_scripts(manifest: str) -> dict[str, str]:
    """Return the scripts of a package.json. One that cannot be read has none."""
    try:
        scripts = json.loads(manifest.removeprefix("\ufeff"))["scripts"].items()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    return {name: line for name, line in scripts if isinstance(line, str)}


_Rules = dict[str, tuple[list[str], list[tuple[str, bool]]]]


def _makefile(text: str, given: dict[str, str]) -> tuple[_Rules, dict[str, str]]:
    """Return each target's prerequisites and recipe, and the variables.

    A line of a recipe comes with whether it stands under a condition such as `ifdef`.
    """
    rules: _Rules = {}
    variables, conditions = {"MAKE": "make"}, 0
    targets: list[str] = []
    for line in text.replace("\\\n", " ").replace(".DEFAULT_GOAL", "DEFAULT_GOAL").splitlines():
        if line.startswith("\t"):
            for target in targets:
                rules[target][1].append((line, conditions > 0))
        elif re.match(r" *(?:ifn?eq|ifn?def|endif)\b", line):
            conditions += -1 if "endif" in line else 1
        elif found := _MAKE_VARIABLE.match(line):
            # Which branch of a condition applies is unknown, so its values are all kept.
            is_added = found[2] == "+" or conditions > 0
            before = variables.get(found[1], "") if is_added else ""
            variables[found[1]] = f"{before} {found[3].partition('#')[0]}".strip()
        elif found := _MAKE_RULE.fullmatch(line):
            targets = [name for name in found[1].split()[:MAX_DEPTH] if not name.startswith(".")]
            for target in targets:
                needs, recipe = rules.setdefault(target, ([], []))
                needs.extend(found[2].split())
                recipe.extend([(found[3], conditions > 0)] if found[3] else [])
    return rules, variables | given


def _expanded(line: str, variables: dict[str, str]) -> str:
    for _ in range(MAX_DEPTH):
        if len(line) * max(map(len, variables.values())) > MAX_SCRIPT_CHARACTERS * 100:
            return ""
        line = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda name: variables.get(name[1], ""), line)
    return line.replace("$$", "$")
