"""The set-up steps that no package manager has a command for. It runs as a program, in a lane.

Its main job is to give a pip project's lane a virtual environment of its own. If the user has one,
it is copied, so the lane has the same packages without a download. Otherwise the new one also sees
the packages of the user's Python. Either way, whatever pointed into the user's checkout, such as an
editable install, then points into the lane.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from awayrun.project.plan import SCRIPTS
from awayrun.project.python import PythonProject, for_tests, normalized
from awayrun.text.characters import decode

RECORD = "awayrun-setup.json"  # In the lane's environment: what the first set-up installed.
_QUESTION = """
import json, site, sys, sysconfig
own = sysconfig.get_path("purelib")
sites = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
print(json.dumps([sys.prefix, sys.prefix != sys.base_prefix, own, sites]))
"""
_QUOTED_PATH = re.compile(r"""(?<=['"])(?:/|[A-Za-z]:\\)[^'"\n]*""")


class Interpreter(NamedTuple):
    path: str
    prefix: str
    is_virtual: bool
    site: str  # Where it installs packages.
    sites: list[str]  # Where it finds them.

    @classmethod
    def ask(cls, path: str) -> "Interpreter":
        return cls(path, *json.loads(subprocess.check_output([path, "-c", _QUESTION], cwd=os.sep)))

    def packages(self) -> list[metadata.Distribution]:
        return [each for each in metadata.distributions(path=self.sites) if each.metadata["Name"]]


def python_in(virtualenv: str | Path) -> str:
    return os.path.join(virtualenv, SCRIPTS, "python.exe" if os.name == "nt" else "python")


class Redirection(NamedTuple):
    """Turns paths in the user's checkout or environment into the lane's."""

    moves: Sequence[tuple[Path, Path]]

    def path(self, path: str) -> str:
        real = Path(os.path.realpath(path))
        for old, new in self.moves:
            if real.is_relative_to(old):
                return str(new / real.relative_to(old))
        return path

    def text(self, text: str, folder: str) -> str:
        """Redirect the lines of a `.pth` file in `folder`, or the paths in an import hook."""
        lines = []
        for line in text.splitlines():
            is_path = line.strip() and not re.match(r"#|import[ \t]", line) and folder
            lines.append(
                self.path(os.path.join(folder, line.rstrip()))
                if is_path
                else _QUOTED_PATH.sub(lambda found: self._escaped(found[0]), line)
            )
        return "\n".join(lines) + "\n"

    def _escaped(self, literal: str) -> str:
        return self.path(literal.replace("\\\\", "\\")).replace("\\", "\\\\")


def copy_environment(user: Interpreter, target: Path, checkout: Path, lane: Path) -> Interpreter:
    subprocess.run([user.path, "-m", "venv", "--without-pip", str(target)], check=True, cwd=os.sep)
    own = Interpreter.ask(python_in(target))
    moves = [(Path(user.prefix).resolve(), target)] * user.is_virtual + [(checkout, lane)]
    redirect = Redirection(moves)
    if user.is_virtual:
        _copy_files(user, own, redirect)
    shared = [each for each in user.sites if redirect.path(each) == each and os.path.isdir(each)]
    for folder in [user.site] * user.is_virtual + shared:
        _redirect_editable_installs(Path(folder), Path(own.site), redirect)
    if shared:
        # This sorts last, so that what the lane installs is found first.
        Path(own.site, "zz-shared.pth").write_text("\n".join(shared) + "\n", "utf-8")
    own = own._replace(sites=[own.site, *shared])
    _write_launchers(own)
    return own


def _copy_files(user: Interpreter, own: Interpreter, redirect: Redirection) -> None:
    """Copy all that the new environment does not have already."""

    def copy(source: Path, target: Path) -> None:
        for entry in source.iterdir():
            new = target / entry.name
            if os.path.lexists(new):
                if entry.is_dir() and not entry.is_symlink():
                    copy(entry, new)
            elif entry.is_symlink():
                new.symlink_to(redirect.path(os.path.join(source, os.readlink(entry))))
            elif entry.is_dir():
                new.mkdir()
                copy(entry, new)
            else:
                shutil.copy2(entry, new)

    copy(Path(user.prefix), Path(own.prefix))
    for script in Path(own.prefix, SCRIPTS).iterdir():
        if script.is_file() and not script.is_symlink() and _starts_with(script, b"#!"):
            old, new = os.fsencode(user.prefix), os.fsencode(own.prefix)
            script.write_bytes(script.read_bytes().replace(old + b"/", new + b"/"))


def _starts_with(file: Path, start: bytes) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(start)) == start


def _redirect_editable_installs(source: Path, target: Path, redirect: Redirection) -> None:
    for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
        for file in source.glob(pattern):
            folder = "" if file.suffix == ".py" else str(source)
            text = redirect.text(file.read_text("utf-8", "surrogateescape"), folder)
            is_shared = not (target / file.name).exists() and file.suffix == ".pth"
            # A shared `.pth` file may import shared packages, so it must be read after their path.
            name = f"zzz-{file.name}" if is_shared and "import " in text else file.name
            (target / name).unlink(missing_ok=True)
            (target / name).write_text(text, "utf-8", "surrogateescape")


def _write_launchers(own: Interpreter) -> None:
    """Give each package's commands a launcher that starts this environment's Python."""
    from distlib.scripts import ScriptMaker  # type: ignore[import-untyped]

    maker = ScriptMaker(None, os.path.dirname(own.path))
    maker.executable, maker.variants, maker.clobber, maker.set_mode = own.path, {""}, True, True
    for package in reversed(own.packages()):
        for entry in package.entry_points.select(group="console_scripts"):
            if entry.attr and not entry.name.startswith("python"):
                maker.make(f"{entry.name} = {entry.module}:{entry.attr}")


def install(user_python: str, checkout: Path, lane: Path) -> bool:
    """Make `.venv` in the current folder, or bring it up to date. Return whether that worked."""
    project, target = _project_here(), Path(".venv").absolute()
    python, requirements = python_in(target), project.requirements()
    if (target / RECORD).exists():
        known, built = json.loads((target / RECORD).read_text("utf-8"))
        new = [each for each in requirements if each not in known]
        return _pip(python, *new) and _pip(python, *_editable(built), "--no-deps" * bool(built))
    user = Interpreter.ask(user_python)
    print(f"Copying {user.prefix}" if user.is_virtual else f"Making {target}", flush=True)
    own = copy_environment(user, target, checkout, lane)
    is_inside = user.is_virtual and Path(user.prefix).resolve().is_relative_to(checkout)
    if (
        is_inside
        and not (alias := lane / Path(user.prefix).resolve().relative_to(checkout)).exists()
    ):
        alias.parent.mkdir(parents=True, exist_ok=True)
        alias.symlink_to(target, target_is_directory=True)  # A check may say `venv/bin/pytest`.
    local = _local_packages(own, project, checkout, lane)
    if not (local or is_inside):
        # Nothing shows that the user's environment was made for this project.
        if not _install_declared(own, project):
            return False
        local = {project.name: os.getcwd()} if project.is_package else {}
    built = [folder for name, folder in local.items() if _install_editable(own, name, folder)]
    (target / RECORD).write_text(json.dumps([requirements, built]), "utf-8")
    return True


def _local_packages(
    own: Interpreter, project: PythonProject, checkout: Path, lane: Path
) -> dict[str, str]:
    """Return the lane's folder for each package that the user installed from their checkout."""
    found = {}
    for package in own.packages():
        name = normalized(package.name)
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        path = Path(url2pathname(urlparse(origin.get("url", "")).path)).resolve()
        if "dir_info" in origin and path.is_relative_to(checkout):
            found[name] = str(lane / path.relative_to(checkout))
        elif name == project.name:
            found[name] = os.getcwd()
    return {name: folder for name, folder in found.items() if os.path.isdir(folder)}


def _install_declared(own: Interpreter, project: PythonProject) -> bool:
    """Only what the project needs to run must install. Arming's trial shows if more is missing."""
    to_run, to_test = ([f"-r{path}" for path in each] for each in project.requirement_files())
    to_test += [f"--group={name}" for name in for_tests(project.groups)]
    has = {normalized(package.name) for package in own.packages()}
    if "pytest" not in has and project.test_arguments(has) == "-m pytest" and project.has_tests:
        to_test.append("pytest")
    extras = ",".join(project.test_extras())
    itself = ["-e", f".[{extras}]" if extras else "."] if project.is_package else []
    if _pip(own.path, *to_run, *to_test, *itself):
        return True
    print("Not all of that could be installed, so it is tried in parts.", flush=True)
    if not _pip(own.path, *to_run, *project.dependencies):
        return False
    _pip(own.path, *to_test, *project.requirements())
    return True


def _install_editable(own: Interpreter, name: str, folder: str) -> bool:
    """Build the lane's own copy, for the files that a build generates. Return whether it built."""
    origins = (each.read_text("direct_url.json") or "" for each in own.packages())
    if any(json.dumps(Path(folder).as_uri()) in origin for origin in origins):
        return True
    if _pip(own.path, "--no-deps", *_editable([folder])):
        return True
    print(f"{folder} could not be built, so it is imported from its source.", flush=True)
    for package in metadata.distributions(name=name or "-", path=[own.site]):
        if '"editable": true' not in (package.read_text("direct_url.json") or ""):
            for file in package.files or ():
                if file.suffix in (".py", ".pyc", ".so", ".pyd") and ".." not in file.parts:
                    Path(own.site, file).unlink(missing_ok=True)
    source = f"{folder}/src" if os.path.isdir(f"{folder}/src") else folder
    Path(own.site, f"_lane_{name}.pth").write_text(f"{source}\n", "utf-8")
    return False


def _editable(folders: Iterable[str]) -> list[str]:
    return [f"--editable={folder}" for folder in folders]


def _pip(python: str, *arguments: str, command: str = "install") -> bool:
    """Run our own pip for another Python, which may have none. Without arguments, do nothing."""
    if not (words := list(filter(None, arguments))):
        return True
    print("pip", command, *words, flush=True)
    pip = [sys.executable, "-P", "-m", "pip", "--python", python, "--disable-pip-version-check"]
    return not subprocess.call([*pip, command, "--quiet", "--retries=2", *words])


def prefetch(wheels: str) -> bool:
    """Download what building the project needs, so that the sandbox can build it again."""
    project = _project_here()
    python = shutil.which("python") or shutil.which("python3") or sys.executable
    # Build back ends ask for these two only once they are running.
    wanted = (*project.build_requirements, "editables", "wheel")
    return not project.is_package or _pip(python, "--dest", wheels, *wanted, command="download")


def print_registries() -> bool:
    """Print the addresses that pip is set to use, with those that it uses by default."""
    from pip._internal.models.index import PyPI

    pip = [sys.executable, "-P", "-m", "pip", "config", "list"]
    settings = subprocess.run(pip, capture_output=True, text=True).stdout.splitlines()
    print(*(line for line in settings if "index-url" in line), sep="\n")
    if not any(".index-url" in line for line in settings):
        print(PyPI.simple_url, f"https://{PyPI.file_storage_domain}")
    return True


def copy_folder(checkout: Path, lane: Path, name: str) -> bool:
    """Copy a folder of installed packages from the checkout's counterpart of the current folder."""
    source, redirect = (
        checkout / Path.cwd().relative_to(lane) / name,
        Redirection([(checkout, lane)]),
    )
    # pnpm's layout is of no use to npm.
    if source.is_dir() and not os.path.lexists(name) and not (source / ".pnpm").exists():
        print(f"Copying {source}", flush=True)
        shutil.copytree(source, name, symlinks=True)
        for link in (path for path in Path(name).rglob("*") if path.is_symlink()):
            if os.path.isabs(target := os.readlink(link)):
                link.unlink()
                link.symlink_to(redirect.path(target))
    return True


def _project_here() -> PythonProject:
    found = (path for glob in ("*", "*/*.*", "test*/*/*.py") for path in Path().glob(glob))
    paths = {path.as_posix() for path in found if path.is_file()}
    return PythonProject(
        paths, lambda path: decode(Path(path).read_bytes(), path) if path in paths else ""
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda path: Path(path).resolve())
    parser.add_argument("folder", type=Path, help="the current folder, from the lane's top")
    parser.add_argument("step")
    parser.add_argument("arguments", nargs="*")
    args = parser.parse_args()
    lane = Path.cwd().joinpath(*[".."] * len(args.folder.parts)).resolve()
    checkout, arguments = args.checkout, args.arguments
    steps = {
        "virtualenv": lambda: install(arguments[0], checkout, lane),
        "copy-virtualenv": lambda: copy_environment(
            Interpreter.ask(arguments[0]), Path(arguments[1]), checkout, lane
        ),
        "copy": lambda: copy_folder(checkout, lane, arguments[0]),
        "prefetch": lambda: prefetch(arguments[0]),
        "registries": print_registries,
    }
    return int(not steps[args.step]())


if __name__ == "__main__":
    sys.exit(main())
