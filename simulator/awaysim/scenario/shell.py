"""The shell lines that a scenario may use: real ones, which also have a meaning in memory."""

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

VOCABULARY = (
    "grep -q TEXT FILE, ! grep -q TEXT FILE, test -f FILE, test ! -f FILE, cat FILE, touch FILE, "
    "echo TEXT, sleep SECONDS, true and false, joined by &&"
)
Verb = Literal["grep", "test", "cat", "touch", "echo", "sleep", "true"]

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
        case ["grep", "-q", text, path] if _is_plain(text) and not _PATTERN_CHARACTERS.search(text):
            part = Part("grep", path, text)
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
    return part if _is_plain(part.path) and is_inside(part.path) else None


def _is_plain(word: str) -> bool:
    return bool(word) and not word.startswith("-")


def file_stem(row_id: str) -> str:
    return re.sub(r"^-|[^\w-]", "_", row_id)


def is_inside(path: str) -> bool:
    """Return whether a path is relative, has one spelling, and stays in its folder everywhere."""
    parts = path.split("/")
    return not re.search(r"[\\:\0]", path) and not {"", ".", "..", ".git"} & set(parts)


def run(line: str, files: Mapping[str, str]) -> Effect:
    output, seconds, touched = "", 0.0, list[str]()
    for verb, path, text, negated in parse(line):
        content = files.get(path, "" if path in touched else None)
        code = 0
        if verb == "echo":
            output += f"{text}\n"
        elif verb == "sleep":
            seconds += float(text)
        elif verb == "touch":
            touched.append(path)
        elif verb == "test":
            code = int(content is None)
        elif verb != "true" and content is None:
            output += f"{verb}: {path}: No such file or directory\n"
            code = 2 if verb == "grep" else 1
        elif verb == "cat":
            output += content or ""
        elif verb == "grep":
            code = int(not _holds(content or "", text))
        if bool(code) != negated:
            return Effect(code if not negated else 1, output, seconds, tuple(touched))
    return Effect(0, output, seconds, tuple(touched))


def _holds(content: str, text: str) -> bool:
    pattern = ".".join(map(re.escape, text.split("."))) if "." in text else ""
    return text in content or bool(pattern and re.search(pattern, content))


def satisfying(line: str, expected_output: str = "") -> Iterator[Edit]:
    """Return the edits that make a check pass, as far as edits can."""
    for verb, path, text, negated in parse(line):
        if verb in ("grep", "test", "cat") and negated:
            yield Edit(path, None)
        elif verb in ("grep", "test", "cat"):
            wanted = text or (expected_output if verb == "cat" else "") or "done"
            yield Edit(path, f"{wanted}\n", append=True)
