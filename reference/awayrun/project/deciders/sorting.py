"""Sorts each changed file, or each part of one, into code, the row's own tests, and deciders."""

import posixpath
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from awayrun.project.deciders import grafts
from awayrun.project.deciders.additions import only_adds_python, only_adds_snapshots
from awayrun.project.deciders.blocks import SYNTAXES, Key, only_adds_blocks, writes_to_project
from awayrun.project.deciders.files import (
    HELPER_NAME,
    LINTER_MODULES,
    RUNNER_MODULES,
    USES_FRAMEWORK,
    Change,
    Kind,
    Reader,
    any_of,
    by_convention,
    bytes_of,
    parents,
    stem,
    text_of,
)
from awayrun.project.deciders.following import Check, Place, operands_of
from awayrun.project.shell.commands import MAKEFILES, package_scripts

Edits = Mapping[str, bytes | None]  # None means that the file is absent.

PYPROJECT_KEYS = """
    tool.pytest tool.coverage tool.tox tool.nox tool.hatch.envs tool.poe tool.pdm.scripts
    tool.taskipy project.entry-points.pytest11 tool.poetry.plugins.pytest11"""
PYPROJECT_LINT_KEYS = """
    tool.ruff tool.mypy tool.pyright tool.pylint tool.black tool.isort tool.flake8 tool.bandit"""
CARGO_KEYS = """
    test lib.test lib.doctest lib.harness package.autotests package.build profile.test profile.dev
    workspace.default-members workspace.exclude patch"""
PACKAGE_KEYS = """
    jest mocha ava babel c8 nyc tap vitest config workspaces pnpm.patchedDependencies
    scripts.preinstall scripts.install scripts.postinstall scripts.prepare"""
PACKAGE_LINT_KEYS = "eslintConfig eslintIgnore prettier standard xo stylelint"
SETUP_CFG_SECTIONS = (
    r"(?m)^\[(?!metadata|options(?![^\[]*pytest11)|bdist|egg_info|bumpversion).*(?:\n(?!\[).*)*"
)
BUILD_FILE = re.compile(r"CMakeLists\.txt$|\.(?:mk|cmake)$|meson\.build$")
RUST_ROOTS = ("lib", "main", "mod")
GO_REPLACEMENTS = r"(?m)^[ \t]*(?:replace|ignore)\b[ \t]*(?:\([^)]*\)|.*)"


class ChangeParts(NamedTuple):
    """What a change does to its check."""

    altered: list[str]  # The deciders that it changed, deleted or added, but for plain new tests.
    restore: Edits  # On the row's tree, this brings back the deciders as they were.
    own_tests: Edits  # On the old tree, this brings in the row's tests.
    has_code: bool  # Something other than tests and deciders changed.
    without_code: Sequence[str] = ()  # The files that are tests or deciders as a whole.


def split_change(
    command: str, changes: Sequence[tuple[str, str]], before: Reader, after: Reader
) -> ChangeParts:
    """Split the changes, each a status (A, M or D) and a path from where `command` runs."""
    if not changes:
        return ChangeParts([], {}, {}, False, [])
    change = Change({path: status for status, path in changes}, before, after)
    check = Check(change)
    check.follow(command, Place())
    return _Splitter(change, check).split()


def _keys(dotted: str) -> list[Key]:
    return [tuple(key.split(".")) for key in dotted.split()]


@dataclass
class _Splitter:
    change: Change
    check: Check
    altered: set[str] = field(default_factory=set)
    restore: dict[str, bytes | None] = field(default_factory=dict)
    own_tests: dict[str, bytes | None] = field(default_factory=dict)
    own_config: dict[str, bytes | None] = field(default_factory=dict)
    # The files that only gain harmless tests or helpers, each as it would be without them.
    additions: dict[str, bytes | None] = field(default_factory=dict)
    new_data: list[str] = field(default_factory=list)
    rust_parents: list[str] = field(default_factory=list)
    has_code: bool = False

    def split(self) -> ChangeParts:
        self.kinds = {path: self._kind(path) for path in self.change.statuses}
        added = [path for path in self.kinds if self.change.is_added(path)]
        self.new_stems = {stem(path) for path in added if self.kinds[path] is not Kind.CONFIG}
        self.runs_only_new = self._runs_only([p for p in added if self.kinds[p] is Kind.TEST])
        for path, kind in self.kinds.items():
            try:
                self._sort(path, kind)
            except (ValueError, RecursionError):
                self._undo(path, self.change.old(path))
                self.has_code = True
        self._settle_additions()
        self.restore |= {path: self.change.old(path) for path in self.rust_parents}
        if self.check.runs_linter:
            self._undo_suppressions()
        # A new file or link may stand where a restored file's folder was.
        folders = {folder for path in self.restore for folder in parents(path)}
        self.restore |= dict.fromkeys(folders.intersection(added))
        own_tests = self.own_config | self.own_tests if self.own_tests else {}
        others = [path for path, kind in self.kinds.items() if kind is not Kind.CODE]
        return ChangeParts(sorted(self.altered), self.restore, own_tests, self.has_code, others)

    @property
    def _may_lint(self) -> bool:
        return self.check.runs_linter or self.check.runs_unknown

    def _kind(self, path: str) -> Kind:
        check = self.check
        named = check.kinds.get(path)
        if named is Kind.CONFIG or self._shadows(path):
            return Kind.CONFIG
        kind = by_convention(path)
        if named is Kind.SCRIPT and (kind is not Kind.TEST or self.change.is_added(path)):
            return named
        if named:
            return kind if kind in (Kind.TEST, Kind.CONFIG) else named
        if check.is_cut_short and re.search(r"\.(?:sh|mk)$|[mM]akefile$", path):
            return Kind.CONFIG
        if kind is Kind.LINT_CONFIG:
            applies = check.runs_linter if path.endswith(".gitignore") else self._may_lint
            return Kind.CONFIG if applies else Kind.CODE
        if not check.runs_tests:
            is_read = (check.runs_linter or check.package_scripts) and not path.endswith(".py")
            return Kind.CONFIG if kind is Kind.CONFIG and is_read else Kind.CODE
        if kind is Kind.SUPPORT and self._is_shipped(path):
            return Kind.CODE
        return kind or (Kind.SUPPORT if self._is_helper(path) else Kind.CODE)

    def _is_shipped(self, path: str) -> bool:
        """Say whether it is in a package's `test` module, while the tests lie elsewhere."""
        found = re.fullmatch(r"((?:src/)?\w+)/test/[\w/]+\.py", path)
        if not found or self.change.old(f"{found[1]}/__init__.py") is None:
            return False
        names = ("__init__", "conftest", "runtests")
        return any(self.change.old(f"tests/{name}.py") is not None for name in names)

    def _is_helper(self, path: str) -> bool:
        extension = path.rpartition(".")[2]
        if extension != "py" and extension not in SYNTAXES:
            return False
        return bool(
            HELPER_NAME.search(posixpath.basename(path))
            and USES_FRAMEWORK.search(text_of(self.change.first(path)))
        )

    def _shadows(self, path: str) -> bool:
        """Say whether it is new, and would be loaded in place of another module or class."""
        change = self.change
        if not change.is_added(path) or not (self.check.runs_tests or self.check.runs_linter):
            return False
        if re.search(r"src/test/(?:java|kotlin)/", path):
            twin = change.new(path.replace("src/test/", "src/main/"))
            return twin is not None or bool(re.search(r"/org/(?:junit|assertj|hamcrest)/", path))
        hidden = [path.replace("/__init__.py", ".py")] if path.endswith("/__init__.py") else []
        if path.endswith(".js") and by_convention(path) is Kind.SUPPORT:
            hidden = [path.removesuffix(".js") + end for end in (".ts", ".json", "/index.js")]
        for each in hidden:
            if by_convention(each) in (Kind.TEST, Kind.SUPPORT) and change.old(each) is not None:
                return True
        found = re.fullmatch(r"(?:(.*?)/)??(\w+)(?:/__init__|/__main__)?\.(?:py|(?:.*\.)?so)", path)
        if not found:
            return False
        folder, name = found[1] or "", found[2]
        is_taken = name in sys.stdlib_module_names or RUNNER_MODULES.fullmatch(name)
        if folder in self.check.folders or folder == "src":
            return bool(is_taken or LINTER_MODULES.fullmatch(name))
        if posixpath.basename(folder) not in ("test", "tests", "scripts") or name[:4] == "test":
            return False
        twins = (f"{top}{name}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        return change.old(f"{folder}/__init__.py") is None and bool(
            is_taken or (name != "conftest" and any(change.old(t) is not None for t in twins))
        )

    def _runs_only(self, new_tests: list[str]) -> bool:
        """Say whether the check runs new test files and nothing else, so no old test can suffer."""
        if len(self.check.runner_arguments) != 1:
            return False
        [arguments] = self.check.runner_arguments
        filters = any_of("-[kmtgp] -run --grep --filter --testNamePattern")
        operands = [word for word in operands_of(arguments, filters) if word not in ("test", "run")]
        names = {path.removesuffix(".py").replace("/", ".") for path in new_tests}
        places = [Place((folder,)) for folder in self.check.folders]
        files = set(new_tests)
        return bool(operands) and all(
            word in names
            or any(files.intersection(place.paths(word.partition(":")[0])) for place in places)
            for word in operands
        )

    @cached_property
    def _runs_doctests(self) -> bool:
        if "doctest" in " ".join([*self.check.programs, *chain(*self.check.runner_arguments)]):
            return True
        names = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
        return "pytest" in self.check.programs and any(
            b"--doctest-" in (self.change.old(posixpath.join(folder, name)) or b"")
            for folder in sorted(self.check.folders)
            for name in names
        )

    def _undo(self, path: str, content: bytes | None) -> None:
        self.altered.add(path)
        self.restore[path] = content

    def _sort(self, path: str, kind: Kind) -> None:
        name, check = posixpath.basename(path), self.check
        is_live = check.runs_tests or check.runs_linter or path in check.package_scripts
        is_fixture = kind is Kind.SUPPORT and stem(posixpath.dirname(path)) not in (
            "test",
            "tests",
        )
        if is_live and not is_fixture and (graft := self._graft_for(path)):
            self._sort_manifest(path, graft)
        elif name in MAKEFILES or BUILD_FILE.search(name):
            self._sort_build_file(path, kind)
        elif kind in (Kind.TEST, Kind.SUPPORT) or (kind is Kind.CONFIG and name == "conftest.py"):
            self._sort_test(path, kind)
        elif kind is Kind.CODE:
            self._sort_code(path)
        else:
            own = self.own_tests if kind is Kind.SCRIPT else self.own_config
            own[path] = self.change.new(path)
            if kind is Kind.CONFIG or not self.change.is_added(path):
                self._undo(path, self.change.old(path))

    def _graft_for(self, path: str) -> Callable[[str, str], str] | None:
        """Return the function that grafts the deciding part, if the file is a manifest."""
        lints = self._may_lint
        match posixpath.basename(path):
            case "pyproject.toml":
                keys = _keys(PYPROJECT_KEYS + PYPROJECT_LINT_KEYS * lints)
                return lambda base, donor: grafts.graft_toml(base, donor, keys)
            case "Cargo.toml":
                keys = _keys(CARGO_KEYS + " lints workspace.lints" * lints)
                return lambda base, donor: grafts.graft_toml(base, donor, keys)
            case "package.json":
                return lambda base, donor: grafts.graft_json(base, donor, self._package_keys(path))
            case "composer.json":
                keys = _keys("scripts autoload-dev autoload.files")
                return lambda base, donor: grafts.graft_json(base, donor, keys)
            case "setup.cfg":
                return lambda base, donor: grafts.graft_matches(base, donor, SETUP_CFG_SECTIONS)
            case "go.mod":
                return lambda base, donor: grafts.graft_matches(base, donor, GO_REPLACEMENTS)
            case "pom.xml":
                return grafts.graft_pom
            case name if name.endswith((".gradle", ".gradle.kts")):
                return grafts.graft_gradle
        return None

    def _package_keys(self, path: str) -> list[Key]:
        keys = _keys(f"{PACKAGE_KEYS} {PACKAGE_LINT_KEYS * self._may_lint}")
        names = set(self.check.package_scripts.get(path, ()))
        if path not in self.check.package_scripts or self.check.runs_unknown:
            names |= {*package_scripts(text_of(self.change.old(path))), "pretest", "posttest"}
        new = grafts.parse_json(text_of(self.change.new(path)))
        for table in ("dependencies", "devDependencies", "overrides", "resolutions"):
            # A runner that comes from a folder or under an alias is not the runner.
            for tool in sorted(self.check.programs | {"chai", "expect"}):
                if re.search(r"[:/]", str(grafts.lookup(new, (table, tool)))):
                    keys.append((table, tool))
        return [*keys, *(("scripts", name) for name in sorted(names))]

    def _sort_manifest(self, path: str, graft: Callable[[str, str], str]) -> None:
        old, new = text_of(self.change.old(path)), text_of(self.change.new(path))
        if own := [("scripts", name) for name in self.check.new_package_scripts.get(path, ())]:
            old = grafts.graft_json(old, new, own)
            self.own_tests[path] = bytes_of(old)
        restored = graft(new, old)
        is_nested_module = self.change.is_added(path) and path.endswith("/go.mod")
        if is_nested_module:  # It takes its folder out of `./...`.
            self._undo(path, None)
        elif restored != new:
            self._undo(path, bytes_of(restored if new else old))
            if old and new:
                self.own_config[path] = bytes_of(graft(old, new))
        if restored == new:
            self.has_code |= not own
        else:
            self.has_code |= graft(restored, new).split() != graft(old, new).split()

    def _sort_build_file(self, path: str, kind: Kind) -> None:
        is_make = not re.search(r"(?i)cmake|meson", posixpath.basename(path))
        if kind is Kind.CODE and (is_make or not self.check.runs_tests):
            self.has_code = True
            return
        old, new = self.change.old(path), self.change.new(path)
        if old is None and kind is Kind.SCRIPT:
            self.own_tests[path] = new
        elif rules := self.check.new_rules.get(path):
            self.own_tests[path] = bytes_of(text_of(old) + rules)
            if text_of(new).split() != (text_of(old) + rules).split():
                self._undo(path, self.own_tests[path])
        elif old and new and grafts.only_lists_sources(text_of(old), text_of(new), self.new_stems):
            self.has_code = True
        else:
            self._undo(path, old)

    def _sort_test(self, path: str, kind: Kind) -> None:
        old, new = self.change.old(path), self.change.new(path)
        self.own_tests[path] = new
        extension = path.rpartition(".")[2]
        is_program = extension == "py" or extension in SYNTAXES
        if old is None and self.runs_only_new and kind is not Kind.CONFIG:
            return
        if old is None and not is_program and kind is Kind.SUPPORT:
            self.new_data.append(path)
        elif new is not None and self._only_adds(path, old, new):
            self.additions[path] = old
        else:
            self._undo(path, old)

    def _only_adds(self, path: str, old: bytes | None, new: bytes) -> bool:
        def outer_fixtures() -> str:
            files = (posixpath.join(folder, "conftest.py") for folder in parents(path))
            return "\n".join(text_of(self.change.old(each)) for each in files if each != path)

        extension = path.rpartition(".")[2]
        if extension == "py":
            is_conftest = stem(path) in ("conftest", "__init__")
            return only_adds_python(text_of(old), text_of(new), outer_fixtures, is_conftest)
        if old is None and re.search(r"(?:^|/)tests/[^/]*\.rs$", path) and "src/" not in path:
            return not writes_to_project(text_of(new))  # Cargo builds a program of its own from it.
        if syntax := SYNTAXES.get(extension):
            return only_adds_blocks(text_of(old), text_of(new), syntax)
        # A new test in a language such as the shell's runs in a process of its own.
        return old is None or only_adds_snapshots(text_of(old), text_of(new), extension)

    def _sort_code(self, path: str) -> None:
        check = self.check
        may_run_cargo = check.runs_tests and ("cargo" in check.programs or check.runs_unknown)
        if path.endswith(".rs") and may_run_cargo:
            self._sort_rust(path)
            return
        self.has_code = True
        is_documented = path.endswith((".py", ".md", ".rst", ".txt")) and check.runs_tests
        if not is_documented or self.change.is_added(path) or not self._runs_doctests:
            return
        old, new = text_of(self.change.old(path)), text_of(self.change.new(path))
        if not path.endswith(".py"):
            if not set(grafts.doctests(old)) <= set(grafts.doctests(new)):
                self._undo(path, bytes_of(old))
            if grafts.doctests(old) != grafts.doctests(new):
                self.own_tests[path] = self.change.new(path)
            return
        if (restored := grafts.graft_doctests(new, old)) != new:
            self._undo(path, bytes_of(restored if new else old))
        if (own := grafts.graft_doctests(old, new)) != old:
            self.own_tests[path] = bytes_of(own)

    def _sort_rust(self, path: str) -> None:
        if posixpath.basename(path) == "build.rs" and "src/" not in path:
            self._undo(path, self.change.old(path))
            return
        if self.change.is_added(path):
            self.has_code = True
            return
        old, new = text_of(self.change.old(path)), text_of(self.change.new(path))
        with_old_tests = grafts.graft_rust_tests(new, old)
        self.has_code |= sorted(with_old_tests.split()) != sorted(old.split())
        restored = grafts.graft_rust_examples(with_old_tests, old)
        if restored != with_old_tests or (restored != new and not grafts.only_adds_rust(old, new)):
            self._undo(path, bytes_of(restored if new else old))
        elif restored != new:
            self.additions[path] = bytes_of(restored)
        if not new and restored:
            # The tests of a deleted module run only if the module above it declares it again.
            folder = posixpath.dirname(path.removesuffix("/mod.rs"))
            names = (f"{folder}.rs", *(posixpath.join(folder, f"{n}.rs") for n in RUST_ROOTS))
            self.rust_parents += [each for each in names if each in self.change.statuses]
        own = grafts.graft_rust_examples(grafts.graft_rust_tests(old, new), new) if new else old
        if own != old:
            self.own_tests[path] = bytes_of(own)

    def _settle_additions(self) -> None:
        """Take the new tests out as well if anything is restored, unless the check asks for them.

        They may need the new version of a restored file, and the old tests do not need them.
        """
        if not self.additions and not self.new_data:
            return
        words: set[str] = set()
        for path in self.additions:
            old, new = text_of(self.change.old(path)), text_of(self.change.new(path))
            lines = set(new.split("\n")) - set(old.split("\n"))
            words.update(re.findall(r"[\w-]+", " ".join([path, *lines])))
        is_unused = any(stem(path) not in words for path in self.new_data)
        if not self.restore and not is_unused:
            return
        arguments = " ".join(word for each in self.check.runner_arguments for word in each)
        asked = set(re.findall(r"(?<![\w-])[^\W\d]\w{2,}", arguments)) - {"test", "tests", "run"}
        offered = " ".join([*words, *self.new_data]).lower()
        if not self.additions or not any(word.lower() in offered for word in asked):
            self.restore |= self.additions | dict.fromkeys(self.new_data)

    def _undo_suppressions(self) -> None:
        for path in self.change.statuses:
            extension = path.rpartition(".")[2]
            if extension in ("py", "pyi", "sh", "vue") or extension in SYNTAXES:
                new = text_of(self.restore[path] if path in self.restore else self.change.new(path))
                plain = grafts.without_new_suppressions(new, text_of(self.change.old(path)))
                if plain != new:
                    self._undo(path, bytes_of(plain))
