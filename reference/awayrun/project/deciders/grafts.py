"""Takes apart the files that hold both product and deciders, such as manifests and Rust sources.

Each `graft_*` function returns `base` with the deciding part of `donor`, which is `base` itself if
the two agree on that part. It raises ValueError for a file that it cannot read.
"""

import ast
import json
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from awayrun.project.deciders.additions import Function, parse_python
from awayrun.project.deciders.blocks import (
    JVM,
    MARKS,
    SYNTAXES,
    Key,
    blanked,
    only_adds_blocks,
    statements,
)

# Tests inside product code

_RUST = SYNTAXES["rs"]
_RUST_FOR_TESTS = re.compile(
    rf"\s*(?:{MARKS}#!?\[cfg\((?:all\(|not\()?test\b|{MARKS}macro_rules!\s*(?:assert|panic))"
)
_RUST_MODULE_DOCS = re.compile(r"(?s).*(?://![^\n]*\n|/\*!.*?\*/)")
_RUST_TEST = re.compile(r"#\[(?:\w+::)?test\b")
_RUST_MODULE = re.compile(rf"\s*{MARKS}(?:pub\S*\s+)?mod\s+(\w+)\s*\{{")
_RUST_EXAMPLE = re.compile(r"(?m)^[ \t]*//[/!] *```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] *```")


def _rust_tests(text: str, module: Key = (), offset: int = 0) -> Iterator[tuple[Key, int, int]]:
    """Yield the module and span of each item for tests, and an empty span at each module's end."""
    for each in statements(text, blanked(text, _RUST), _RUST):
        start, inner = offset + each.start, _RUST_MODULE.match(each.code)
        if _RUST_FOR_TESTS.match(each.code) or (
            _RUST_TEST.search(each.code) and (not inner or "test" in inner[1])
        ):
            # The module's own documentation must stay at its top.
            docs = _RUST_MODULE_DOCS.match(each.text[: len(each.text) - len(each.code.lstrip())])
            yield module, start + (docs.end() if docs else 0), start + len(each.text)
        elif inner:
            path = (*module, inner[1])
            yield from _rust_tests(each.text[each.body], path, start + each.body.start)
    yield module, offset + len(text), offset + len(text)


def _rust_test_code(text: str) -> str:
    """Return the items of a Rust source file that exist only for its tests."""
    return "\n".join(text[start:end] for _, start, end in _rust_tests(text) if start < end)


def only_adds_rust(old: str, new: str) -> bool:
    """Say whether the tests inside a Rust source file only gain others."""
    return only_adds_blocks(_rust_test_code(old), _rust_test_code(new), _RUST)


def graft_rust_tests(base: str, donor: str) -> str:
    """Graft the `#[cfg(test)]` and `#[test]` items."""
    if not re.search(r"\btest\b|macro_rules", base + donor):
        return base
    if _rust_test_code(base).strip() == _rust_test_code(donor).strip():
        return base
    given: dict[Key, str] = {}
    for module, start, end in _rust_tests(donor):
        if start < end:
            given[module] = f"{given.get(module, '')}\n{donor[start:end]}\n"
    pieces: list[str] = []
    done = 0
    for module, start, end in _rust_tests(base):
        pieces += base[done:start], given.pop(module, "") if start == end else ""
        done = end
    if given:
        raise ValueError("a module with tests is gone")
    return "".join(pieces)


def graft_rust_examples(base: str, donor: str) -> str:
    """Append the examples in the documentation of `donor` that `base` lacks."""

    def examples(text: str) -> list[str]:
        found = (re.sub(r"(?m)^[ \t]*//[/!]", "///", each) for each in _RUST_EXAMPLE.findall(text))
        return [each for each in found if not re.match(r"/// *```(?:text|toml|ignore)", each)]

    present = set(examples(base))
    missing = [each for each in examples(donor) if each not in present]
    return base + "".join(f"\n{each}\nmod doctest_{n} {{}}\n" for n, each in enumerate(missing))


def doctests(text: str) -> list[str]:
    """Return each run of `>>>` examples with its expected output."""
    runs = re.findall(r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", text)
    return [re.sub(r"(?m)^[ \t]+", "", run).strip() for run in runs]


def graft_doctests(base: str, donor: str) -> str:
    """Append to a Python module the docstrings of `donor` whose examples it lacks."""

    def docstrings(text: str) -> dict[tuple[str, Key], str]:
        kinds = ast.Module | ast.ClassDef | Function
        nodes = [node for node in ast.walk(parse_python(text)) if isinstance(node, kinds)]
        named = ((getattr(node, "name", ""), ast.get_docstring(node) or "") for node in nodes)
        return {(name, tuple(doctests(doc))): doc for name, doc in named if ">>>" in doc}

    if ">>>" not in donor:
        return base
    present = docstrings(base)
    missing = [doc for key, doc in docstrings(donor).items() if key not in present]
    table = {f"doctest_{n}": doc for n, doc in enumerate(missing)}
    return f"{base}\n__test__ = {table!a}\n" if missing else base


_SUPPRESSION = re.compile(
    r"(?i)(?:#|//|/\*) *(?:(?:ruff|flake8): *)?(?:noqa|type: *ignore|(?:mypy|pyright): *\w+"
    r"|pylint: *(?:disable|skip)|fmt: *(?:off|skip)|(?:eslint|shellcheck)[- ]disable|nolint|nosec"
    r"|@ts-(?:ignore|nocheck|expect-error)|(?:biome|prettier|@phpstan)-ignore|rubocop:disable)"
    r"|(?P<rust>#!?\[)(?:allow|expect)\("
)


def without_new_suppressions(new: str, old: str) -> str:
    """Disarm the comments such as `# noqa` on changed lines, if the file has more than it had."""
    if len(_SUPPRESSION.findall(new)) <= len(_SUPPRESSION.findall(old)):
        return new

    def disarm(match: re.Match[str]) -> str:
        return f"{match['rust']}warn(" if match["rust"] else re.sub(r"\w", "x", match[0])

    known = set(old.split("\n"))
    lines = (line if line in known else _SUPPRESSION.sub(disarm, line) for line in new.split("\n"))
    return "\n".join(lines)


# Manifests and build files


def lookup(data: Any, key: Key) -> Any:
    """Return the value under nested keys, or None."""
    for part in key:
        data = data.get(part) if isinstance(data, dict) else None
    return data


def _graft_keys(base: Any, donor: Any, keys: Iterable[Key]) -> bool:
    """Copy the values of these keys into `base`, and say whether any differed."""
    differing = [key for key in keys if lookup(base, key) != lookup(donor, key)]
    for key in differing:
        table = base
        for part in key[:-1]:
            table = table.setdefault(part, {}) if isinstance(table, dict) else None
        if not isinstance(table, dict):
            raise ValueError(f"{'.'.join(key)} is not in a table")
        table.pop(key[-1], None)
        if (value := lookup(donor, key)) is not None:
            table[key[-1]] = value
    return bool(differing)


def parse_json(text: str) -> Any:
    """Parse a manifest. One that is absent is empty."""
    return json.loads(text.removeprefix("\ufeff") or "{}")


def graft_json(base: str, donor: str, keys: Iterable[Key]) -> str:
    """Graft the values of these keys."""
    data = parse_json(base)
    differs = _graft_keys(data, parse_json(donor), keys)
    return json.dumps(data, indent=2) + "\n" if differs else base


def graft_toml(base: str, donor: str, keys: Iterable[Key]) -> str:
    """Graft the values of these keys. The result has the same data, but no comments."""
    data = tomllib.loads(base)
    if not _graft_keys(data, tomllib.loads(donor), keys):
        return base
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in data.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def graft_matches(base: str, donor: str, pattern: str) -> str:
    """Graft the runs of whole lines that match, such as the sections of an INI file."""
    ours, theirs = ([m.strip() for m in re.findall(pattern, text)] for text in (base, donor))
    return base if ours == theirs else "\n".join([re.sub(pattern, "", base), *theirs, ""])


_POM_PRODUCT = re.compile(
    r"dependenc\w+|version|name|description|url|scm|licenses|developers|distributionManagement"
)


def graft_pom(base: str, donor: str) -> str:
    """Graft all of a pom.xml but its dependencies, versions and description."""

    def elements(parent: Any) -> list[Any]:
        return [node for node in parent.childNodes if node.nodeType == node.ELEMENT_NODE]

    def deciding(project: Any) -> Iterator[Any]:
        for node in elements(project):
            if node.tagName in ("properties", "parent"):
                yield from (n for n in elements(node) if not n.tagName.lower().endswith("version"))
            elif not _POM_PRODUCT.fullmatch(node.tagName):
                yield node

    def shape(project: Any) -> list[list[str]]:
        return [node.toxml().split() for node in deciding(project)]

    try:
        ours: Any = minidom.parseString(base).documentElement
        theirs: Any = minidom.parseString(donor).documentElement
    except ExpatError as error:
        raise ValueError(error) from None
    if shape(ours) == shape(theirs):
        return base
    for node in list(deciding(ours)):
        node.parentNode.removeChild(node)
    holders = {node.tagName: node for node in (ours, *elements(ours))}
    for node in list(deciding(theirs)):
        holder = node.parentNode.tagName
        if holder not in holders:
            holders[holder] = ours.appendChild(node.parentNode.cloneNode(False))
        holders[holder].appendChild(node)
    return str(ours.toxml())


def graft_gradle(base: str, donor: str) -> str:
    """Graft all of a Gradle script but its version and its plain lists of dependencies."""
    listing = r'\s*\w*(?:[iI]mplementation|[aA]pi|Only|Processor)\b[\w ().,:"]*(?=\n|\s*\})'
    product = re.compile(
        rf'\s*(?:(?:version|group) *=? *"_*"|dependencies\s*\{{(?:{listing})*\s*\}})'
    )

    def parts(text: str) -> tuple[list[str], list[str]]:
        kept: tuple[list[str], list[str]] = ([], [])
        for each in statements(text, blanked(text, JVM), JVM):
            kept[bool(product.fullmatch(each.code.rstrip()))].append(each.text.strip())
        return kept

    (ours, dependencies), (theirs, _) = parts(base), parts(donor)
    return base if ours == theirs else "\n".join([*theirs, *dependencies, ""])


def only_lists_sources(old: str, new: str, stems: Collection[str]) -> bool:
    """Say whether a build file only gains the names of source files with these stems."""

    def lines(text: str) -> Sequence[str]:
        def drop(match: re.Match[str]) -> str:
            return " " if match[1] in stems else match[0]

        text = re.sub(r"(?<![\w./-])(?:[\w.-]+/)*([\w-]+)\.(?:[cho]|cc|[ch]pp|cxx)\b", drop, text)
        text = re.sub(r" *\\\n\s*| +", " ", text)
        return [line.rstrip().replace(" )", ")") for line in text.split("\n") if line.strip()]

    return lines(old) == lines(new)
