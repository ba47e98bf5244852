"""The shell lines that a scenario may use: real ones, which also have a meaning in memory."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from awaysim.scenario import tiny_tests

VOCABULARY = (
    "grep -q TEXT FILE, ! grep -q TEXT FILE, test -f FILE, test ! -f FILE, cat FILE, touch FILE, "
    "echo TEXT, sleep SECONDS, sh FILE, pytest PATH, flaky NAME RUN, true and false, joined by &&"
)
Verb = Literal["grep", "test", "cat", "touch", "echo", "sleep", "true", "sh", "pytest", "flaky"]
MAX_DEPTH = 4  # Scripts and tests that run one another.

# Every command line takes this long on the night's clock, besides its sleeps.
START_SECONDS = 1.0
# A word may hold no character that a shell would expand, or that would start another command.
_WORD = r"""(?:[\w./:=,+@%-]|'[^']*'|"[^"$`\\]*")+"""
_LINE = re.compile(rf"\s*(?:(?:{_WORD}|!|&&)(?:[ \t]+|\s*\Z))*+")
# grep would read these as a pattern. A dot does too, but matches itself among the rest.
_PATTERN_CHARACTERS = re.compile(r"[\\*\[^$\n]")


class Part(NamedTuple):
    verb: Verb
    path: str = ""
    text: str = ""
    negated: bool = False
    other: str = ""  # A second file in which grep looks.


class Effect(NamedTuple):
    exit_code: int
    output: str
    seconds: float
    touched: tuple[str, ...]


class Edit(NamedTuple):
    path: str
    text: str | None  # None deletes the file.
    append: bool = False

    def applied_to(self, files: Mapping[str, str]) -> str | None:
        """Return the file's text after this edit."""
        return files.get(self.path, "") + self.text if self.append and self.text else self.text


@lru_cache(maxsize=4096)
def parse(line: str) -> tuple[Part, ...]:
    """Split a line into commands. Raise ValueError if the simulator does not know one of them."""
    commands: list[list[str]] = [[]]
    for word in re.findall(rf"{_WORD}|!|&&", line) if _LINE.fullmatch(line) else ():
        if word == "&&":
            commands.append([])
        elif word in ("'!'", '"!"'):
            commands[-1].append(word)  # In quotes it negates nothing.
        else:
            commands[-1] += shlex.split(word) if "'" in word or '"' in word else [word]
    parts = tuple(filter(None, map(_part, commands)))
    if len(parts) < len(commands):
        raise ValueError(f"the simulator cannot run `{line}`; it knows {VOCABULARY}")
    return parts


def _part(words: list[str]) -> Part | None:
    if words[:1] == ["!"]:
        part = _part(words[1:])
        return part._replace(negated=not part.negated) if part and words[1] != "!" else None
    match words:
        case ["grep", "-q", text, path, *more] if (
            _is_plain(text) and not _PATTERN_CHARACTERS.search(text) and len(more) < 2
        ):
            part = Part("grep", path, text, other="".join(more))
        case ["sh", path]:
            part = Part("sh", path)
        case ["pytest"]:
            return Part("pytest")
        case ["pytest", path] if tiny_tests.is_test_file(path) or "." not in path:
            part = Part("pytest", path)
        case ["flaky", name, *runs] if runs and all(re.fullmatch("[1-9][0-9]*", n) for n in runs):
            return Part("flaky", name, " ".join(runs))
        case ["test", "-f", path] | ["test", "!", "-f", path]:
            part = Part("test", path, negated="!" in words)
        case ["cat" | "touch" as verb, path]:
            part = Part("cat" if verb == "cat" else "touch", path)
        case ["echo", *text] if _is_plain(" ".join(text)) and "\\" not in "".join(text):
            return Part("echo", text=" ".join(text))
        case ["sleep", seconds] if re.fullmatch(r"[0-9]{1,7}(\.[0-9]+)?", seconds):
            return Part("sleep", text=seconds)
        case ["true" | "false" as word]:
            return Part("true", negated=word == "false")
        case _:
            return None
    paths = (part.path, part.other) if part.other else (part.path,)
    return part if all(_is_plain(path) and is_inside(path) for path in paths) else None


def _is_plain(word: str) -> bool:
    return bool(word) and not word.startswith("-")


def file_stem(row_id: str) -> str:
    return re.sub(r"^-|[^\w-]", "_", row_id)


def is_inside(path: str) -> bool:
    """Return whether a path is relative, has one spelling, and stays in its folder everywhere."""
    parts = path.split("/")
    return not re.search(r"[\\:\0]", path) and not {"", ".", "..", ".git"} & set(parts)


def run(line: str, files: Mapping[str, str], tosses: Counter[str] | None = None) -> Effect:
    """Run a line. `tosses` counts the runs of each `flaky` command, and is updated."""
    shell = _Shell(files, Counter() if tosses is None else tosses)
    code = shell.run(line, 0)
    return Effect(code, shell.output, shell.seconds, tuple(shell.touched))


def holds(part: Part, files: Mapping[str, str]) -> bool:
    """Return whether one command of a line passes."""
    return bool(_Shell(files, Counter()).run_command(part, 0)) == part.negated


class _Shell:
    def __init__(self, files: Mapping[str, str], tosses: Counter[str]) -> None:
        self.files, self.tosses = files, tosses
        self.output, self.seconds, self.touched = "", 0.0, list[str]()

    def run(self, line: str, depth: int) -> int:
        _vet_depth(line, depth)
        for part in parse(line):
            code = self.run_command(part, depth)
            if bool(code) != part.negated:
                return code or 1
        return 0

    def run_command(self, part: Part, depth: int) -> int:
        verb, path, text = part[:3]
        if verb == "grep":
            return self._grep(part)
        if verb == "echo":
            self.output += f"{text}\n"
        elif verb == "sleep":
            self.seconds += float(text)
        elif verb == "touch":
            self.touched.append(path)
        elif verb == "test":
            return int(path not in self.files and path not in self.touched)
        elif verb == "flaky":
            self.tosses[path] += 1
            return int(str(self.tosses[path]) in text.split())
        elif verb == "pytest":
            before = self.output  # It hides what its tests print.
            code, said = tiny_tests.run(path, self.files, lambda x: not self.run(x, depth + 1))
            self.output = before + said
            return code
        elif verb != "true":
            if (content := self._read(verb, path)) is None:
                return 1 if verb == "cat" else 2
            if verb == "sh":
                return [0, *(self.run(line, depth + 1) for line in _script_lines(content))][-1]
            self.output += content
        return 0

    def _grep(self, part: Part) -> int:
        code = 1
        for path in filter(None, (part.path, part.other)):
            if (content := self._read("grep", path)) is None:
                code = 2
            elif _contains(content, part.text):
                return 0
        return code

    def _read(self, verb: Verb, path: str) -> str | None:
        content = self.files.get(path, "" if path in self.touched else None)
        if content is None:
            self.output += f"{verb}: {path}: No such file or directory\n"
        return content


def _script_lines(script: str) -> list[str]:
    return [line for line in script.splitlines() if line.strip()[:1] not in ("", "#")]


def _vet_depth(line: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"the simulator cannot run `{line}`; scripts nest over {MAX_DEPTH} deep")


def _contains(content: str, text: str) -> bool:
    pattern = ".".join(map(re.escape, text.split("."))) if "." in text else ""
    return text in content or bool(pattern and re.search(pattern, content))


def reached(line: str, files: Mapping[str, str], depth: int = 0) -> Iterator[Part]:
    """Yield a line's commands, and those of the scripts and tests that it runs."""
    _vet_depth(line, depth)
    for part in parse(line):
        yield part
        inner: list[str] = []
        if part.verb == "sh":
            inner = _script_lines(files.get(part.path, ""))
        elif part.verb == "pytest":
            tests = tiny_tests.collect(part.path, files)
            inner = [each for test in tests if not test.left_out for each in test.lines]
        for each in inner:
            yield from reached(each, files, depth + 1)


def satisfying(line: str, expected_output: str, files: Mapping[str, str]) -> Iterator[Edit]:
    """Return the edits that make a check pass, as far as edits can. `files` has its tests."""
    for verb, path, text, negated, _ in reached(line, files):
        if verb in ("grep", "test", "cat") and negated:
            yield Edit(path, None)
        elif verb in ("grep", "test", "cat"):
            wanted = text or (expected_output if verb == "cat" else "") or "done"
            yield Edit(path, f"{wanted}\n", append=True)
