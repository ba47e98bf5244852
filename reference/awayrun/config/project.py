"""Reads and edits a repository's `.claude/project-workflow.json`, which other tools share."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from awayrun.config.env_file import Given, Layer
from awayrun.config.setting_table import (
    KEYS,
    LIST_KEYS,
    LIST_SEPARATOR,
    ONE_NIGHT_KEYS,
    ORDER_KEYS,
    PROGRAM_KEYS,
    near_miss,
    stays_inside,
    tidy_path,
)
from awayrun.errors import OperatorError
from awayrun.ports import Files
from awayrun.text.characters import decode

SETTINGS_FILE = ".claude/project-workflow.json"
SETTING_KEYS = tuple(key for key in KEYS if key not in ONE_NIGHT_KEYS)
PROJECT_KEYS = ("PROJECTS_DIR", "PROFILE", "BACKLOG_FILE")
TEXT_KEYS = (*PROGRAM_KEYS, "PROMPT_TEMPLATE", "SUITE", "BOOTSTRAP", "COPY", "BASE")
TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*")(?P<colon>\s*:)?|(?P<open>[{\[])|[}\]]')


class Project(NamedTuple):
    """A repository's layout and profile. Paths are relative to its top, with forward slashes."""

    projects_dir: str = "my-projects"
    profile: str = "my-projects/WORKFLOW.md"
    backlog_file: str = "my-projects/backlog.md"
    bootstrap: tuple[str, ...] = ()  # A program and its arguments, with `{worktree}` left in.
    profile_text: str = ""  # The profile's "Away run" section.
    test_commands: tuple[str, ...] = ()


def parse_project(data: bytes, path: str) -> Project:
    """Return the project that the file describes, without the parts that its profile gives."""
    members = {key_of(member.name).lower(): member for member in read_members(data, path)}
    values = {key: member.value for key, member in members.items()}

    def refusal(key: str, wanted: str) -> OperatorError:
        cause = f"{key} must be {wanted}, not {json.dumps(values[key])}"
        return OperatorError(cause, path, members[key].line)

    def inner_path(key: str, default: str) -> str:
        value = values.get(key)
        if value is None:
            return posixpath.normpath(default)
        if not isinstance(value, str) or not stays_inside(value):
            raise refusal(key, "a path inside the repository, relative to its root")
        return tidy_path(value)

    bootstrap = values.get("bootstrap")
    words = bootstrap if isinstance(bootstrap, list) else []
    is_a_command = words and all(isinstance(word, str) and word for word in words)
    if not (is_a_command or isinstance(bootstrap, str | None)):
        raise refusal("bootstrap", 'a shell line, or a program and its arguments: ["npm", "ci"]')
    projects_dir = inner_path("projects_dir", Project().projects_dir)
    return Project(
        projects_dir,
        inner_path("profile", f"{projects_dir}/WORKFLOW.md"),
        inner_path("backlog_file", f"{projects_dir}/backlog.md"),
        tuple(words),
    )


def read_project(files: Files, repo_root: str) -> Project:
    """Return the project that a repository's settings file and profile describe."""
    settings_path = f"{repo_root}/{SETTINGS_FILE}"
    settings = files.read(settings_path)
    project = Project() if settings is None else parse_project(settings, settings_path)
    profile_path = f"{repo_root}/{project.profile}"
    profile = files.read(profile_path)
    if not profile:
        return project
    # `away status` imports this module, and reads no profile.
    from awayrun.orchestrated.profile import away_section, find_test_commands

    section = away_section(decode(profile, profile_path))
    return project._replace(profile_text=section, test_commands=find_test_commands(section))


class Member(NamedTuple):
    name: str  # As the file spells it.
    value: object
    line: int


def key_of(name: str) -> str:
    return name.strip().upper().replace("-", "_")


def read_members(data: bytes, path: str) -> list[Member]:
    """Return the members of the file's one object, in order."""
    text = re.sub(r"\r\n?", "\n", decode(data, path))
    values, lines = _load(text, path), dict(_lines_of_names(text))
    return [Member(name, value, lines[name]) for name, value in values.items()]


def repository_layer(data: bytes, path: str) -> Layer:
    """Return the night's settings that the file gives."""
    layer: Layer = {}
    for member in read_members(data, path):
        key = key_of(member.name)
        try:
            if key in layer:
                raise ValueError(f"is set on line {layer[key].line} too; keep one of them")
            if (text := _setting_text(key, member.value)) is not None:
                layer[key] = Given(text, path, member.line)
        except ValueError as error:
            raise OperatorError(f"{member.name} {error}", path, member.line) from None
    return layer


def with_settings(data: bytes | None, path: str, values: Mapping[str, object]) -> bytes:
    """Return the file with these settings in it. Its other keys and its layout are kept."""
    members = {m.name: m.value for m in read_members(data, path)} if data is not None else {}
    spellings = {key_of(name): name for name in members}
    for key, value in values.items():
        name = spellings.get(key, key.lower())
        if _holds_objects(members.get(name)):
            cause = f"another tool has the key {name}, so put {key} in your own settings file"
            raise OperatorError(cause, path)
        members[name] = value
    old = decode(data or b"", path)
    indent = re.search(r'^[ \t]+(?=")', old, re.M)
    text = json.dumps(members, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(errors="backslashreplace")


def _setting_text(key: str, value: object) -> str | None:
    """Return the value as `away.env` would hold it, or None if the member sets nothing."""
    section = value if key in ("AWAY", "AWAYRUN") and isinstance(value, dict) else {}
    if inner := [name for name in section if key_of(name) in SETTING_KEYS]:
        raise ValueError(f"is not read; move {inner[0]} to the top level")
    if value is None or key in PROJECT_KEYS or _holds_objects(value):
        return None
    if key not in SETTING_KEYS:
        # Another tool may well have a "check" or a "prompt", but "budget": 10 is meant for us.
        is_number = type(value) in (int, float)
        if meant := near_miss(key, (*SETTING_KEYS, *PROJECT_KEYS), cut_short=is_number):
            raise ValueError(f"is not a setting; did you mean {meant.lower()}?")
        return None
    if isinstance(value, list) and key == "BOOTSTRAP":
        return None  # This form is part of `Project`.
    items = value if isinstance(value, list) and key in (*LIST_KEYS, *ORDER_KEYS) else [value]
    return LIST_SEPARATOR.join(_item_text(key, item) for item in items)


def _item_text(key: str, item: object) -> str:
    if isinstance(item, str):
        if re.search(r"[\0-\x08\x0b-\x1f\ud800-\udfff]", item):
            raise ValueError("holds a control character; a backslash is written \\\\ in JSON")
        return item
    if key in TEXT_KEYS:
        raise ValueError(f'must be text in double quotes, or "" for none, not {json.dumps(item)}')
    if isinstance(item, list):
        raise ValueError(f"takes a single value, not {json.dumps(item)}")
    return json.dumps(item)


def _holds_objects(value: object) -> bool:
    """Return whether the value holds an object. No setting does, so it is another tool's."""
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) for item in items)


def _lines_of_names(text: str) -> Iterator[tuple[str, int]]:
    """Yield each top-level name of valid JSON, with its line."""
    depth, line, counted = 0, 1, 0
    for token in TOKEN.finditer(text):
        if not token["string"]:
            depth += 1 if token["open"] else -1
        elif token["colon"] and depth == 1:
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            yield json.loads(token["string"]), line


def _load(text: str, path: str) -> dict[str, object]:
    if not text.strip():
        raise OperatorError("the file is empty; restore it, or delete it for the defaults", path)
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise OperatorError(
            f"not JSON at column {error.colno}: {error.msg}; JSON has straight double quotes, "
            "doubled backslashes, no comments and no comma before a closing bracket",
            path,
            error.lineno,
        ) from None
    if not isinstance(values, dict):
        raise OperatorError('must hold one object, such as {"projects_dir": "docs"}', path, 1)
    return values
