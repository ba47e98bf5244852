"""Installs the product as users do, and uses it outside the checkout: `tox -e package`.

These download dependencies, so the file's name keeps them out of a plain `pytest`.
"""

import json
import os
import re
import shutil
import subprocess
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pexpect
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import awayrun
import awaysim
from support.checkout import ROOT
from support.repos import git, make_checkout

PYTHONS = ("3.11", "3.12", "3.13")
PYENV_FOLDERS = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob("versions/*/bin")
PYTHON_PATH = os.pathsep.join([*map(str, PYENV_FOLDERS), os.environ["PATH"]])
# For the installers alone: how this machine reaches its package index.
INDEX_VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("PIP_", "UV_", "SSL_CERT_")) or name.upper().endswith("_PROXY")
}


def run(*argv, cwd=None, **env):
    done = subprocess.run(
        list(map(str, argv)), cwd=cwd, env=os.environ | env, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_of(version):
    for folder in PYTHON_PATH.split(os.pathsep):
        found = shutil.which(f"python{version}", path=folder)
        # pyenv has a shim for each version, which fails unless that version is chosen.
        if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
            return found
    pytest.skip(f"needs Python {version}")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def installer(home, shared, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    env = INDEX_VARIABLES | {
        **dict.fromkeys(("PIPX_BIN_DIR", "UV_TOOL_BIN_DIR"), str(home / "bin")),
        "PIPX_HOME": str(home / "pipx"),
        "PIPX_SHARED_LIBS": str(shared / "pipx"),
        "PIPX_DEFAULT_BACKEND": "pip",
        "PIP_CACHE_DIR": str(shared / "pip"),
        "UV_TOOL_DIR": str(home / "uv"),
        "UV_CACHE_DIR": str(shared / "uv"),
    }
    return lambda *argv: run(*argv, **env)


@pytest.fixture
def wheel(installer, shared):
    """Built from the sdist, so that a file which the sdist lacks is missed here."""
    if not (shared / "dist").exists():
        installer("uv", "build", "--sdist", "--out-dir", shared / "dist", ROOT)
        (sdist,) = shared.glob("dist/*.tar.gz")
        installer("uv", "build", "--wheel", "--out-dir", shared / "dist", sdist)
    (built,) = shared.glob("dist/*.whl")
    return built


def use_as_a_new_user(home):
    away, simulator, guard, stub = (
        home / "bin" / name for name in ("away", "awaysim", "claude-quota-guard", "awaysim-claude")
    )
    assert run(away, "--version") == f"away {awayrun.__version__}\n"
    assert run(simulator, "--version") == f"awaysim {awayrun.__version__}\n"
    assert "verified" in run(simulator, "demo", "--folder", home / "demo")
    assert "stub" in run(guard, "-p", "hello", CLAUDE_REAL_BIN=str(stub))

    repo = make_checkout(home / "shop", {"README.md": "A shop.\n"})
    run(away, "add", "Leave a note", "--check", "grep -q stub awaysim-stub-*.txt", cwd=repo)
    run(away, "run", "--stop-at", "2h", "--claude", stub, cwd=repo)
    assert json.loads(run(away, "status", "--json", cwd=repo))
    assert "Leave a note" in run(away, "report", cwd=repo)
    run(away, "merge", cwd=repo)
    assert "awaysim-stub-" in git(repo, "ls-files")


@pytest.mark.parametrize("version", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("tool", ["pipx", "uv tool"])
def test_an_install_works(installer, wheel, home, tool, source, version):
    wanted = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    installer(*tool.split(), "install", "--python", python_of(version), wanted)
    use_as_a_new_user(home)


def test_the_lowest_versions_that_we_allow_work(installer, wheel, home):
    # As a requirement of its own, each dependency counts as direct.
    direct = [word for line in requires("awayrun") for word in ("--with", line)]
    lowest = ("--resolution", "lowest-direct", "--python", python_of(PYTHONS[0]))
    installer("uv", "tool", "install", *lowest, *direct, wheel)
    use_as_a_new_user(home)
    run(home / "bin/awaysim", "run")


def test_every_dependency_is_imported():
    folders = (Path(package.__file__).parent for package in (awayrun, awaysim))
    source = "".join(path.read_text("utf-8") for each in folders for path in each.rglob("*.py"))
    imported = {
        canonicalize_name(name)
        for module, names in packages_distributions().items()
        if re.search(rf'(import |from |import_module\(f?"){re.escape(module)}\b', source)
        for name in names
    }
    wanted = {canonicalize_name(Requirement(line).name) for line in requires("awayrun")}
    assert wanted - imported == {"tzdata"}  # zoneinfo loads it.


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", 'eval "$(away completion bash)"'),
        ("zsh -f", 'autoload -U compinit; compinit -u; eval "$(away completion zsh)"'),
    ],
)
@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("disa\t--no\t", "disarm --now"),
        ("arm --permissions sa\t", "arm --permissions sandbox"),
        ("run --queue ton\t", "run --queue tonight.md"),
        ("queue ton\t", "queue tonight.md"),
    ],
)
def test_tab_completes(home, shell, setup, typed, completed):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"needs {shell}")
    (home / "tonight.md").touch()
    env = os.environ | {"TERM": "xterm", "PS1": "ready> "}
    with pexpect.spawn(shell, cwd=home, env=env, encoding="utf-8", timeout=60) as terminal:
        for line in (setup + '; away() { echo "<$*>"; }', f"away {typed}"):
            terminal.expect("ready> ")
            terminal.sendline(line)
        terminal.expect(r"<(\w[^<>]*)>")
        assert terminal.match[1] == completed
