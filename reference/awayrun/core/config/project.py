"""A repository's own settings: `.claude/project-workflow.json` and the profile that it names."""

import json
import posixpath
import re
from typing import NamedTuple

from awayrun.core.config.setting_table import stays_inside, tidy_path
from awayrun.core.config.settings import Settings
from awayrun.core.text.decoding import decode
from awayrun.errors import OperatorError

SETTINGS_FILE = ".claude/project-workflow.json"


class Project(NamedTuple):
    """Paths are relative to the repository's root, with forward slashes."""

    projects_dir: str = "my-projects"
    profile: str = "my-projects/WORKFLOW.md"
    backlog_file: str = "my-projects/backlog.md"
    bootstrap: tuple[str, ...] = ()  # A program and its arguments, with `{worktree}` left in.
    profile_text: str = ""  # The profile's "Away run" section.
    test_commands: tuple[str, ...] = ()

    def suite(self, settings: Settings) -> str:
        return " && ".join(self.test_commands) if settings.suite is None else settings.suite


def parse_project(data: bytes, path: str) -> Project:
    """Everything but what the profile says. Keys that are not ours belong to other tools."""
    text = decode(data, path)
    values = _load(text, path)

    def refusal(key: str, wanted: str) -> OperatorError:
        named = re.search(rf'"{key}"\s*:', text)
        line = text.count("\n", 0, named.start()) + 1 if named else 0
        return OperatorError(f"{key} must be {wanted}, not {json.dumps(values[key])}", path, line)

    def inner_path(key: str, default: str) -> str:
        value = values.get(key)
        if value is None:
            return posixpath.normpath(default)
        if not isinstance(value, str) or not stays_inside(value):
            raise refusal(key, "a path inside the repository, relative to its root")
        return tidy_path(value)

    bootstrap = values.get("bootstrap")
    words = bootstrap if isinstance(bootstrap, list) else []
    if bootstrap is not None and not (words and all(isinstance(w, str) and w for w in words)):
        raise refusal("bootstrap", 'null, or a program and its arguments such as ["npm", "ci"]')
    projects_dir = inner_path("projects_dir", Project().projects_dir)
    return Project(
        projects_dir,
        inner_path("profile", f"{projects_dir}/WORKFLOW.md"),
        inner_path("backlog_file", f"{projects_dir}/backlog.md"),
        tuple(words),
    )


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
