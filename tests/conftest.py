"""No test sees the developer's environment, home, working folder, credentials or `claude`."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.programs import shell_program

# Their fixtures serve every folder.
pytest_plugins = [
    "support.by_hand",
    "support.cron",
    "support.guarding",
    "support.live_night",
    "support.operator",
    "support.real_processes",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Windows cannot start a process without these.
SYSTEM_VARIABLES = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")
# These would reach the developer's account, schedule or desktop.
FORBIDDEN_PROGRAMS = (
    "codex",
    *("claude", "crontab", "systemctl", "launchctl"),
    *("notify-send", "osascript", "systemd-inhibit"),
)


@pytest.fixture(scope="session")
def bare_path(tmp_path_factory):
    decoys = tmp_path_factory.mktemp("decoys")
    for name in FORBIDDEN_PROGRAMS:
        shell_program(decoys / name, f'echo "tests may not run {name}" >&2; exit 127')
    git = Path(shutil.which("git") or sys.executable).parent
    folders = [decoys, sysconfig.get_path("scripts"), git, *os.defpath.split(os.pathsep)]
    return os.pathsep.join(map(str, folders))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, bare_path):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name not in SYSTEM_VARIABLES and not name.startswith(("PYTEST_", "MUTANT_")):
            monkeypatch.delenv(name)
    for name, value in {
        "HOME": folder,
        "USERPROFILE": folder,
        "PATH": bare_path,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(folder)
    return folder
