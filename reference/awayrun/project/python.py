"""Reads what a Python project declares: its dependencies, its test extras and its test runner."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

TEST_NAMES = ("test", "tests", "testing")
DEVELOPMENT_NAMES = ("dev", "develop", "development")
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")


def normalized(name: str) -> str:
    """Return a package's or module's name in the form in which names are compared."""
    return re.sub(r"[-_.]+", "-", name).lower()


def names_in(requirements: Iterable[object]) -> set[str]:
    """Return the normalized package names of requirements such as `Flask>=3`."""
    found = (_NAME.match(each) for each in requirements if isinstance(each, str))
    return {normalized(name[1]) for name in found if name}


class PythonProject:
    """One folder's Python project. `read` returns a file's text, or nothing if there is none."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self._paths, self._read = paths, read
        try:
            self._toml: dict[str, Any] = tomllib.loads(read("pyproject.toml"))
        except tomllib.TOMLDecodeError:
            self._toml = {}  # The project's own tool will say what is wrong with it.
        self.extras = self._table("project", "optional-dependencies")
        self.groups = self._table("dependency-groups")

    @property
    def name(self) -> str:
        return normalized(str(self._table("project").get("name", "")))

    @property
    def is_package(self) -> bool:
        return bool(self.name or self._table("build-system")) or "setup.py" in self._paths

    @property
    def has_tests(self) -> bool:
        return any(re.search(r"(^|/)test\w*\.py$|_test\.py$", path) for path in self._paths)

    @property
    def dependencies(self) -> list[str]:
        return list(self._table("project").get("dependencies", ()))

    @property
    def build_requirements(self) -> list[str]:
        return list(self._table("build-system").get("requires", ["setuptools"]))

    def requirement_files(self) -> tuple[list[str], list[str]]:
        """Return the files that list what the project needs to run, and those for its tests."""
        by_purpose: dict[str, list[str]] = {}
        for path in sorted(self._paths):
            if re.fullmatch(r"(\w+/)?[\w-]*requirements[\w/-]*\.txt", path):
                words = re.sub(r"requirements|\.txt", "", path).strip("-_/")
                by_purpose.setdefault(words, []).append(path)
        to_run = [path for name in ("", "base", "common") for path in by_purpose.get(name, ())]
        return to_run, [path for name in for_tests(by_purpose) for path in by_purpose[name]]

    def requirements(self) -> list[str]:
        """Return each requirement that is declared for running or testing the project."""
        lines = "\n".join(self._read(path) for each in self.requirement_files() for path in each)
        listed = re.findall(r"(?m)^[A-Za-z0-9][^#\\\n]*?(?=\s*(?:#|\\|--|$))", lines)
        optional = [
            each for table in (self.extras, self.groups) for name in for_tests(table)
            for each in table[name] if isinstance(each, str)
        ]  # fmt: skip
        return [*self.dependencies, *optional, *listed]

    def test_extras(self) -> list[str]:
        """Return the extras that the tests need, also where `setup.py` or `setup.cfg` has them."""
        legacy = (self._read("setup.py") + self._read("setup.cfg")).partition("extras_require")[2]
        return for_tests({*self.extras, *re.findall(r"""(\w+)["']?\s*[:=]""", legacy)})

    def uv_options(self, installed: Collection[str]) -> str:
        """Return the options of `uv sync` for the tests, and for what the user has installed."""
        uv = self._table("tool", "uv")
        installed = () if "conflicts" in uv else installed
        groups = [name for name in _wanted(self.groups, installed) if name != "dev"]
        options = [f" --extra {name}" for name in _wanted(self.extras, installed)]
        options += [f" --group {name}" for name in groups]
        return "".join(options) + (" --all-packages" if "workspace" in uv else "")

    def poetry_options(self, installed: Collection[str]) -> str:
        extras = _wanted(self.extras | self._table("tool", "poetry", "extras"), installed)
        groups = for_tests(self.groups | self._table("tool", "poetry", "group"))
        options = [f" --extras {name}" for name in extras] + [f" --with {name}" for name in groups]
        return "".join(options)

    def test_arguments(self, installed: Collection[str]) -> str:
        """Return the arguments with which `python` runs the tests."""
        settings = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile")
        declared = " ".join([*map(self._read, settings), *self.requirements(), *installed])
        is_configured = any(path.endswith(("pytest.ini", "conftest.py")) for path in self._paths)
        if is_configured or "pytest" in declared:
            return self._pytest_arguments()
        if "manage.py" in self._paths:
            return "manage.py test"
        tests = sorted(path for path in self._paths if re.search(r"(^|/)test\w*\.py$", path))
        if not tests or "unittest" not in self._read(tests[0]):
            return self._pytest_arguments()
        folder = tests[0].rpartition("/")[0]
        is_found_from_the_top = not folder or f"{folder}/__init__.py" in self._paths
        if re.fullmatch(r"[\w/-]+", folder) and (not is_found_from_the_top or "src/" in folder):
            return f"-m unittest discover -s {folder}"
        return "-m unittest"

    def _pytest_arguments(self) -> str:
        """Return the arguments for pytest, with each `tests.py` if it would find no test itself."""
        settings = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
        finds_some = any("python_files" in self._read(path) for path in settings) or any(
            re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path) for path in self._paths
        )
        files = [path for path in self._paths if re.fullmatch(r"(\w+/)*tests?\.py", path)]
        return " ".join(["-m pytest", *(() if finds_some else sorted(files))])

    def _table(self, *keys: str) -> dict[str, Any]:
        table: Any = self._toml
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        return table if isinstance(table, dict) else {}


def for_tests(names: Collection[str]) -> list[str]:
    """Return the names that mean tests, or failing those, the ones that mean development."""
    return [name for name in TEST_NAMES if name in names] or [
        name for name in DEVELOPMENT_NAMES if name in names
    ]


def _wanted(table: Mapping[str, Any], installed: Collection[str]) -> list[str]:
    in_use = [
        name
        for name, requirements in table.items()
        if re.fullmatch(r"[\w.-]+", name)
        and (names := names_in(requirements))
        and names <= set(installed)
    ]
    return list(dict.fromkeys([*for_tests(table), *in_use]))
