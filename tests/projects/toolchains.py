"""Installs the programs that the real projects need, in a folder that every user can read.

The folder outlasts a test run, so that only the first run waits for the downloads.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
IS_ROOT = sys.platform != "win32" and os.geteuid() == 0
CACHE = (Path("/var/cache") if IS_ROOT else Path.home() / ".cache") / "awayrun-projects"
# The interpreter that runs the tests may lie in a home folder that no other user can read.
PYTHON = "/usr/bin/python3"
COMMAND_SECONDS = 900

# These are read on import, because each test's environment is emptied.
OUTER_PATH = os.environ.get("PATH", os.defpath)
CERTIFICATES = {
    name: os.environ[name]
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
    if name in os.environ
}
WHEEL = os.environ.get("TOX_PACKAGE")

JAVA = ("default-jdk-headless", "junit4", "junit5", "libjcip-annotations-java")
MAVEN_PLUGINS = [f"libmaven-{name}-plugin-java" for name in ("clean", "compiler", "resources")]
# Each entry names the installer, what it installs, and the programs that go on the user's PATH.
TOOLCHAINS = {
    "base": ("apt", ["git", "bubblewrap", "socat", "python3-venv", "make", "gcc", "libc6-dev"], []),
    "uv": ("pip", ["uv==0.14.0"], ["uv"]),
    "poetry": ("pip", ["poetry==2.5.4"], ["poetry"]),
    "node": ("system", ["npm"], ["node", "npm", "npx"]),
    "pnpm": ("npm", ["pnpm@10.34.11"], ["pnpm"]),
    "yarn-1": ("npm", ["yarn@1.22.22"], ["yarn"]),
    "yarn": ("npm", ["@yarnpkg/cli-dist@4.19.0"], ["yarn"]),
    "claude": ("npm", ["@anthropic-ai/claude-code@2.1.358"], ["claude"]),
    "go": ("conda", ["go-nocgo=1.26.3"], ["go"]),
    "rust": ("conda", ["rust=1.96.0"], ["cargo", "rustc", "rustdoc"]),
    "gradle": ("conda", ["gradle=9.3.1"], ["gradle"]),
    "java": ("apt", JAVA, []),
    "maven": ("apt", ["maven", "libsurefire-java", *MAVEN_PLUGINS], []),
    "postgresql": ("apt", ["postgresql"], []),
}


def run(*argv, cwd=None):
    """Run an installer with no settings or credentials of the developer's. Return its output."""
    env = {"PATH": OUTER_PATH, "HOME": str(CACHE / "home"), "LANG": "C.UTF-8", **CERTIFICATES}
    done = subprocess.run(
        list(map(str, argv)),
        cwd=cwd or CACHE,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=COMMAND_SECONDS,
        umask=0o022,
    )
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


@contextmanager
def locked(name):
    """Keep other test processes out of one part of the cache."""
    import fcntl

    (CACHE / "home").mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name, fill):
    """Return a folder of the cache, after calling `fill` on it if no earlier call finished."""
    name = re.sub(r"[^\w.]+", "-", name).strip("-")
    folder, finished = CACHE / name, CACHE / f"{name}.finished"
    with locked(name):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            finished.touch()
    return folder


@cache
def install(name):
    """Install a toolchain if it is missing, and return the paths of its programs."""
    installer, packages, programs = TOOLCHAINS[name]
    if installer in ("apt", "system"):
        # The system's own Node need not be Debian's, whose package would then conflict with it.
        if installer == "apt" or not all(map(_find, programs)):
            _apt_install(packages)
        return [Path(_find(program)) for program in programs]
    fill = {"pip": _pip_install, "npm": _npm_install, "conda": _conda_install}[installer]
    folder = cached(packages[0], lambda folder: fill(folder, packages))
    return [folder / "bin" / program for program in programs]


def install_away(folder):
    """Install this project as pipx would, and return the path of `away`."""
    install("base")
    (uv,) = install("uv")
    run(uv, "venv", "--python", PYTHON, folder)
    options = ["--compile-bytecode", "--link-mode=copy", "--reinstall-package=awayrun"]
    run(uv, "pip", "install", "--python", folder, *options, WHEEL or REPOSITORY)
    return folder / "bin/away"


def _find(program):
    return shutil.which(program, path=OUTER_PATH)


def _apt_install(packages):
    assert _find("apt-get"), "the real projects are prepared on Debian or Ubuntu only"
    with locked("apt"):
        listed = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n")
        missing = [name for name in packages if f"installed {name}" not in listed.splitlines()]
        if missing:
            as_root = [] if IS_ROOT else ["sudo", "--non-interactive"]
            apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
            run(*apt, "update")
            options = ["--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]
            run(*apt, "install", *options, *missing)


def _pip_install(folder, packages):
    install("base")
    run(PYTHON, "-m", "venv", folder)
    run(folder / "bin/pip", "install", *packages)


def _npm_install(folder, packages):
    install("node")
    run("npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *packages)
    (folder / "bin").symlink_to("node_modules/.bin")


def _conda_install(folder, packages):
    assert _find("micromamba"), f"install micromamba, which fetches {packages[0]} from conda-forge"
    folder.rmdir()
    with locked("conda"):
        run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", *packages)
