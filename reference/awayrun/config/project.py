"""A repository's own settings: `.claude/project-workflow.json` and the profile that it names."""

import json
import posixpath
from typing import NamedTuple

from awayrun.config.setting_table import stays_inside, tidy_path
from awayrun.config.settings_json import key_of, read_members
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


def parse_project(data: bytes, path: str) -> Project:
    """Return all but what the profile says. The file's settings are read only at arming."""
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
