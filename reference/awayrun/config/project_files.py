"""Reads a repository's settings and profile."""

from awayrun.config.project import SETTINGS_FILE, Project, parse_project
from awayrun.orchestrated.profile import away_section, find_test_commands
from awayrun.ports.machine import Files
from awayrun.text.characters import decode


def read_project(files: Files, repo_root: str) -> Project:
    settings_path = f"{repo_root}/{SETTINGS_FILE}"
    settings = files.read(settings_path)
    project = Project() if settings is None else parse_project(settings, settings_path)
    profile_path = f"{repo_root}/{project.profile}"
    profile = files.read(profile_path)
    if not profile:
        return project
    section = away_section(decode(profile, profile_path))
    return project._replace(profile_text=section, test_commands=find_test_commands(section))
