"""Works out from a repository's committed files which projects it holds, and their commands.

A repository has one *part* for each language in each project folder, such as Python at the top
and Node in `web`. The entries of `ecosystems.py` say how each part is recognised and set up.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from awayrun.project.ecosystems import BY_NAME, ECOSYSTEMS, Ecosystem
from awayrun.project.python import PythonProject, names_in, normalized
from awayrun.text.shell import quote

MAX_DEPTH = 3
MAX_PARTS = 24
# A manifest in such a folder belongs to a sample or a side matter, not to the project itself.
_SIDE_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:[._][^/]*|docs?|website|(?:example|sample|demo|fixture|template)s?|tests?"
    r"|testdata|testing|e2e|bench\w*|fuzz|vendor\w*|third.party|external|node_modules|requirements"
    r"|contrib|scripts|tools|ci|debian)(?:/|$)"
)


class Part(NamedTuple):
    """One project in the repository, with its ecosystem's commands filled in."""

    name: str  # That of its ecosystem.
    folder: str  # Empty for the top.
    setup: Sequence[str]
    suite: str

    @property
    def ecosystem(self) -> Ecosystem:
        return BY_NAME[self.name]

    def __str__(self) -> str:
        return f"{self.name} in {self.folder}" if self.folder else self.name


class Source(NamedTuple):
    """What detection may ask of the repository and of the user's machine."""

    paths: Sequence[str]  # Every committed file.
    read: Callable[[str], str]
    # By project folder: the packages in the user's virtual environment, or None if there is none.
    installed: Callable[[str], Collection[str] | None]
    # By project folder: the values for the table's `{name}` that depend on this machine.
    values: Callable[[str], Mapping[str, str]]


class Folder:
    """The committed files at and below one folder, by their paths from it."""

    def __init__(self, source: Source, name: str) -> None:
        self.name, self._source = name, source
        prefix = name and f"{name}/"
        self.paths = {path[len(prefix) :] for path in source.paths if path.startswith(prefix)}
        self.python = PythonProject(self.paths, self.read)

    def read(self, path: str) -> str:
        return self._source.read(posixpath.join(self.name, path)) if path in self.paths else ""

    def has(self, patterns: Iterable[str]) -> bool:
        return _has(patterns, self.paths, self.read)

    def fill(self, command: str, ecosystem: Ecosystem) -> str:
        """Return a command of the table with each `{name}` replaced."""
        installed = self._source.installed(self.name) or ()
        lazy = {
            "python_tests": self.python.test_arguments,
            "uv_options": self.python.uv_options,
            "poetry_options": self.python.poetry_options,
        }
        values = {name: get(installed) for name, get in lazy.items() if f"{{{name}}}" in command}
        return command.format(program=ecosystem.program, **values, **self._source.values(self.name))


@cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    """Compile a glob in which `*` stays within one folder and `**` crosses any number of them."""
    pieces = []
    for piece in re.split(r"(\*\*/?|\*)", glob):
        wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
        pieces.append(wildcards.get(piece) or re.sub(r"\\[Zz]$", "", translate(piece)))
    return re.compile("".join(pieces) + r"\Z", re.DOTALL)


def find_parts(source: Source) -> list[Part]:
    """Return the repository's projects, outermost first."""
    parts: list[Part] = []
    for name, ecosystem in _project_folders(source):
        is_inner = any(
            part.ecosystem.language == ecosystem.language and is_within(name, part.folder)
            for part in parts
        )
        folder = Folder(source, name)
        if not is_inner or folder.has(ecosystem.locks):
            suite = folder.fill(ecosystem.suite, ecosystem) if folder.has(ecosystem.tests) else ""
            setup = [folder.fill(command, ecosystem) for command in ecosystem.setup]
            parts.append(Part(ecosystem.name, name, setup, suite))
        if len(parts) == MAX_PARTS:
            break
    return parts


def suites_of(parts: Sequence[Part]) -> list[str]:
    """Return the commands that could be the suite, the likeliest first.

    A Makefile's `test` is the project's own word, so it comes before its ecosystems' usual
    commands. It may call tools that a lane lacks, and then arming's trial takes the next.
    """
    made = [part for part in parts if part.name == "Make"]
    usual = [part for part in parts if part.suite and part not in made]
    rest = [part for part in usual if not any(is_within(part.folder, m.folder) for m in made)]
    lines = (" && ".join(map(_from_the_top, chosen)) for chosen in ([*made, *rest], usual))
    return list(dict.fromkeys(filter(None, lines)))


def dependencies_of(source: Source, parts: Sequence[Part]) -> list[str]:
    """Return the normalized names of the packages that the parts declare, or the user has."""
    names: set[str] = set()
    for part in parts:
        folder = Folder(source, part.folder)
        if part.ecosystem.language == "Python":
            names |= names_in(folder.python.requirements())
            names |= {*(source.installed(part.folder) or ())} - {folder.python.name}
        elif part.ecosystem.language == "Node":
            with suppress(ValueError, AttributeError, TypeError):  # npm will say what is wrong.
                manifest = json.loads(folder.read("package.json"))
                for key in ("dependencies", "devDependencies"):
                    names.update(map(normalized, manifest.get(key, ())))
    return sorted(names)


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _project_folders(source: Source) -> Iterator[tuple[str, Ecosystem]]:
    """Yield each folder that has the marks of an ecosystem, once for each language."""
    names: dict[str, set[str]] = defaultdict(set)
    for path in source.paths:
        if path.count("/") <= MAX_DEPTH:
            folder, _, name = path.rpartition("/")
            if folder.rpartition("/")[2] == "requirements":
                folder, name = posixpath.dirname(folder), f"requirements/{name}"
            names[folder].add(name)
    if source.installed("") is not None and any(path.endswith(".py") for path in source.paths):
        # An environment alone makes a Python project, unless a subfolder is that project.
        marks = BY_NAME["pip"].marks
        if not any(_has(marks, names[each], str) for each in names if not _is_aside(each)):
            names[""].add("requirements.txt")
    for folder in sorted(names, key=lambda folder: (bool(folder), folder.count("/"), folder)):
        languages = set()

        def read(name: str, folder: str = folder) -> str:
            return source.read(posixpath.join(folder, name))

        for ecosystem in () if _is_aside(folder) else ECOSYSTEMS:
            if ecosystem.language not in languages and _has(ecosystem.marks, names[folder], read):
                languages.add(ecosystem.language)
                yield folder, ecosystem


def _is_aside(folder: str) -> bool:
    return bool(_SIDE_FOLDER.search(folder))


def _has(patterns: Iterable[str], paths: Collection[str], read: Callable[[str], str]) -> bool:
    for pattern in patterns:
        glob, _, text = pattern.partition("::")
        found = filter(glob_pattern(glob).match, paths) if "*" in glob else {glob} & {*paths}
        if any(not text or re.search(text, read(path)) for path in found):
            return True
    return False


def _from_the_top(part: Part) -> str:
    return f"(cd {quote(part.folder)} && {part.suite})" if part.folder else part.suite
