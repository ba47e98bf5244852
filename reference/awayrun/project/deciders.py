"""Splits a row's change into its code, its own tests, and the files that decide its check.

A decider is a file whose content says what passing means: a test, a fixture, the runner's
configuration, a script that the check runs. Where a file could be either, it counts as a decider,
since that costs a review at most.
"""

import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

from awayrun.project import decider_edits as edits
from awayrun.text.shell import words_of

Edits = Mapping[str, bytes | None]  # None means that the file is absent.
Reader = Callable[[str], bytes | None]

MAX_DEPTH = 6  # Scripts, make targets and package scripts that call one another.
MAX_FOLLOWED = 100
MAX_FOLDERS = 4
MAX_EXPANDED_CHARS = 10_000


class ChangeParts(NamedTuple):
    """What a change does to its check."""

    altered: list[str]  # The deciders that it changed, deleted or added, but for plain new tests.
    restore: Edits  # On the row's tree, this brings back the deciders as they were.
    own_tests: Edits  # On the old tree, this brings in the row's tests.
    has_code: bool  # Something other than tests and deciders changed.


def split_change(
    command: str, changes: Sequence[tuple[str, str]], before: Reader, after: Reader
) -> ChangeParts:
    """Split the changes, each a status (A, M or D) and a path from where `command` runs."""
    change = _Change({path: status for status, path in changes}, cache(before), cache(after))
    check = _Check(change)
    check.follow(command, _Place())
    return _Splitter(change, check).split()


class Kind(Enum):
    """What a file is to a check."""

    CODE = auto()
    TEST = auto()
    SUPPORT = auto()  # A helper, a fixture or a snapshot.
    CONFIG = auto()  # It takes effect merely by being there.
    LINT_CONFIG = auto()
    SCRIPT = auto()  # The check runs it, or compares against it.


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.replace("JS", "[cm]?[jt]sx?").split()))


def _files(patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|/)(?:{_any_of(patterns).pattern})$")


# The first row that matches the end of a path gives its kind.
CONVENTIONS = (
    (
        Kind.CONFIG,
        _files(r"""
        conftest\.py \.?pytest\.(?:ini|toml) tox\.(?:ini|toml) noxfile\.py \.coveragerc [^/]*\.pth
        (?:site|user)customize(?:\.py|/.*) [^/]*-info/entry_points\.txt [^/]*\.pyc \.env\.test[^/]*
        (?:jest|vitest|vite|babel|karma|ava|playwright|cypress)\.(?:[\w-]+\.)*conf(?:ig)?\.[\w.]+
        (?:jest|vitest|mocha|tests?)[.-](?:setup|workspace)[\w.-]* setupTests\.JS mocha\.opts
        \.(?:mocha|babel|swc|nyc|c8|tap|npm|yarn)rc[\w.]* [tj]sconfig[\w.-]*\.json jasmine\.json
        __mocks__/.* node_modules/.* \.yarn/(?:releases|plugins|patches)/.* \.pnp[\w.]*\.c?js
        patches/[^/]*[+@][^/]*\.patch pnpm-workspace\.yaml bunfig\.toml deno\.jsonc? turbo\.json
        go\.work vendor/.*/(?:testify|go-cmp|gomega|ginkgo)/.*
        \.cargo/config(?:\.toml)? \.config/nextest\.toml rust-toolchain(?:\.toml)?
        \.mvn/.* mvnw(?:\.cmd)? gradlew(?:\.bat)? gradle/wrapper/.* buildSrc/.* gradle\.properties
        junit-platform\.properties testng\.xml src/test/resources/META-INF/services/.*
        META-INF/services/org\.(?:junit|testng)[^/]*
        \.rspec(?:-local)? \.simplecov Rakefile (?:spec|rails|test)_helper\.rb spec/support/.*
        lib/(?:minitest|rspec|test/unit)(?:\.rb|/autorun\.rb|/core\.rb) minitest/\w+_plugin\.rb
        phpunit[\w.]*\.xml(?:\.dist)? tests/(?:bootstrap|Pest)\.php vendor/(?:bin|phpunit)/.*
        pyvenv\.cfg \.bundle/config CTest\w+\.cmake CMake(?:User)?Presets\.json setup_suite\.bash
        """),
    ),
    (
        Kind.LINT_CONFIG,
        _files(r"""
        \.?ruff\.toml \.?mypy\.ini \.flake8 \.?pylintrc pyrightconfig\.json \.isort\.cfg \.bandit
        \.pre-commit-config\.yaml \.(?:eslint|prettier|stylelint|markdownlint|jshint)[\w.-]*
        (?:eslint|prettier|stylelint)\.config\.\w+ eslint-suppressions\.json biome\.jsonc?
        \.golangci\.\w+ staticcheck\.conf \.?(?:clippy|rustfmt)\.toml \.rubocop\w*\.yml
        (?:phpstan|psalm|\.?phpcs|checkstyle|detekt|spotbugs)[\w.-]*\.(?:neon|xml|yml|dist)
        \.clang-(?:tidy|format) \.shellcheckrc \.editorconfig \.yamllint[\w.]* \.(?:git)?ignore
        """),
    ),
    (Kind.CODE, _files(r"^(?:(?!tests?/)[^/]+/)*src/main/.* \.github/.*")),
    (
        Kind.SUPPORT,
        _files(r"""
        (?:testdata|test[_-](?:data|fixtures)|__fixtures__|__snapshots__)/.*
        [^/]*\.(?:snap|ambr|golden|approved\.\w+)
        """),
    ),
    (
        Kind.TEST,
        _files(r"""
        test_[^/]*\.(?:py|rb|c|cc|cpp|sh) tests?\.(?:py|JS|rs|c|sh) test-[^/]*\.(?:JS|sh)
        [^/]*_(?:unit)?tests?\.(?:py|go|rb|c|cc|cpp|sh|JS) [^/]*_spec\.(?:rb|sh)
        [^/]*[.-](?:test|spec|test-d|cy)\.JS __tests__/[^/]*\.JS test/[^/]*\.JS tests/[^/]*\.rs
        src/\w*[tT]est/.*(?:Tests?|IT|Spec|/Test\w+)\.(?:java|kt|groovy) \w+Test\.php
        [^/]*\.(?:bats|phpt)
        """),
    ),
    (
        Kind.SUPPORT,
        _files(r"""
        (?:[tT]ests?|__tests__|e2e|(?:unit|integration)[_-]?tests?|fixtures|goldens?|cassettes)/.*
        (?:test[_-]?(?:utils?|helpers?|support))(?:/.*|\.\w+) spec/.*\.(?:rb|JS|php|sh)
        src/(?:\w+Test|testFixtures)/.* step_definitions/.* [^/]*\.feature
        """),
    ),
)
# A file with such a name is read, and is a helper if it uses a test framework.
HELPER_NAME = re.compile(r"(?i)test|case|helper|fixture|support|mock|fake|harness|assert|setup")
USES_FRAMEWORK = re.compile(
    r"(?m)^(?:import|from) (?:unittest|pytest)\b|^(?:import)?\s*\"testing\"$|^expect\.extend"
    r"|(?:from |require\(?) ?['\"](?:vitest|chai|@jest/globals|minitest|rspec)\b"
    r"|^(?:before|after)Each\("
)
RUNNER_MODULES = _any_of(r"_?pytest\w* py pluggy iniconfig nose2? coverage tox nox hypothesis mock")
LINTER_MODULES = _any_of("mypy ruff flake8 pylint black isort")

LINTERS = _any_of("""
    mypy ruff flake8 pylint black isort pyright bandit eslint prettier biome stylelint tsc standard
    xo jshint markdownlint golangci-lint staticcheck gofmt rustfmt rubocop phpstan psalm phpcs
    clang-tidy clang-format shellcheck yamllint pre-commit go.vet cargo.clippy cargo.fmt
""")
# These take test files as operands.
FILE_RUNNERS = _any_of(r"pytest py\.test unittest nose2 mocha ava tape? rspec phpunit pest bats")
OTHER_RUNNERS = _any_of("jest vitest go cargo doctest ctest")
# These only look at files or move them about, or belong to the shell.
INSPECTORS = _any_of(r"""
    [ef]?grep rg test \[\[? \]\]? cat head tail tee wc ls find sed awk jq sort uniq cut tr git echo
    printf true false : exit return set unset shift local trap wait sleep read mkdir rm cp mv touch
    chmod dirname basename pwd mktemp stat curl kill fi done esac case function \} popd which
""")
WRAPPERS = _any_of(r"""
    ! \{ if then elif else while until do time env exec command nice nohup timeout export xargs npx
    bunx uvx xvfb-run cross-env c8 nyc
    (?:uv|poetry|pipenv|pdm|coverage).run (?:bundle|pnpm|npm).exec
""")
WRAPPER_VALUES = _any_of("--with --extra --group --python --project --source --reporter -n -u")
SHELLS = _any_of(r"(?:ba|da|z|k)?sh source \.")
INTERPRETERS = _any_of(r"python[\d.]* py pypy3? node tsx ts-node ruby php perl pwsh")
CONFIG_OPTIONS = _any_of(r"""
    -[crp] --config(?:-file|uration)? --rcfile --require --import --loader --bootstrap --file
    --setupFiles\w* --project --ignore-path
""")
TASK_FILES = {
    "just": "justfile Justfile .justfile",
    "task": "Taskfile.yml Taskfile.yaml",
    "tox": "tox.ini",
    "nox": "noxfile.py",
    "rake": "Rakefile",
}
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
CHECKING_NAME = re.compile(
    r"(?i)(?<![a-z])(?:(?:run)?tests?|checks?|checklib|verify|lint|ci|smoke|e2e|asserts?)(?![a-z])"
)
PROJECT_PROGRAM = re.compile(r"(?!/|.*(?:\.bin|env/bin|vendor/bin)/).*(?:/|\.(?:sh|py|rb|m?js)$)")
EXPECTED_NAME = re.compile(r"(?i)expect|golden|baseline|(?<![a-z])want")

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
RUST_ROOTS = ("lib", "main", "mod")
GO_REPLACEMENTS = r"(?m)^[ \t]*(?:replace|ignore)\b[ \t]*(?:\([^)]*\)|.*)"


def _by_convention(path: str) -> Kind | None:
    return next((kind for kind, pattern in CONVENTIONS if pattern.search(path)), None)


def _keys(dotted: str) -> list[edits.Key]:
    return [tuple(key.split(".")) for key in dotted.split()]


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


def _data(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _parents(path: str) -> Iterator[str]:
    while path.strip("/"):
        path = posixpath.dirname(path)
        yield path


@dataclass(frozen=True)
class _Change:
    statuses: Mapping[str, str]
    before: Reader
    after: Reader

    def is_added(self, path: str) -> bool:
        return self.statuses.get(path) == "A"

    def old(self, path: str) -> bytes | None:
        return None if self.is_added(path) else self.before(path)

    def new(self, path: str) -> bytes | None:
        if path not in self.statuses:
            return self.before(path)
        return None if self.statuses[path] == "D" else self.after(path)

    def first(self, path: str) -> bytes | None:
        """Return the file as it was, or as it is if the row added it."""
        return self.after(path) if self.is_added(path) else self.before(path)


# Following the command


@dataclass(frozen=True)
class _Place:
    """Where a shell line runs."""

    folders: tuple[str, ...] = ("",)  # There are several after a `cd` to a computed folder.
    script_folder: str = ""
    depth: int = 0
    is_judged: bool = False  # Another command judges this one's output.

    def paths(self, word: str) -> list[str]:
        """Return the paths in the project that a word may name."""
        folders = self.folders
        if "$" in word:
            word = word.rpartition("$")[2].partition("/")[2]
            folders = (self.script_folder, *folders, "")
        joined = (posixpath.normpath(posixpath.join(f, word.replace("\\", "/"))) for f in folders)
        inside = ("" if path == "." else path for path in joined if not re.match(r"/|\.\.", path))
        return list(dict.fromkeys(inside))[:MAX_FOLDERS]

    def moved(self, word: str) -> "_Place":
        return replace(self, folders=tuple(self.paths(word)) or ("",))

    def deeper(self) -> "_Place":
        return replace(self, depth=self.depth + 1)


def _expand(text: str, variables: Mapping[str, str], pattern: str) -> str:
    for _ in range(MAX_DEPTH):
        if "$" in text and len(text) < MAX_EXPANDED_CHARS:
            text = re.sub(pattern, lambda m: variables.get(m[1], m[0])[:MAX_EXPANDED_CHARS], text)
    return text


def _commands(text: str) -> Iterator[tuple[list[str], str]]:
    """Yield the words of each simple command, and the operator that follows it."""
    for line in re.sub(r"\\\n|(?<=[|&])[ \t]*\n", " ", text.replace("\r", "")).split("\n"):
        line = re.sub(r"""('[^']*'|"[^"]*")|(?:^|\s)#.*""", r"\1", line)
        try:
            tokens = list(words_of(line))
        except ValueError:
            tokens = re.findall(r"[;&|()]+|[^\s;&|()'\"]+", line)
        words: list[str] = []
        for token in [*tokens, ";"]:
            if re.fullmatch(r"[;&|()]+", token):
                for operator in re.findall(r"&&|\|[|&]?|.", token):
                    yield words, operator
                    words = []
            else:
                words.append(token)


def _unwrapped(words: list[str]) -> list[str]:
    """Return a command without the assignments, keywords and launchers before it."""
    start = 0
    while start < len(words):
        word = words[start]
        if WRAPPERS.fullmatch(" ".join(words[start : start + 2])) or WRAPPER_VALUES.fullmatch(word):
            start += 2
        elif WRAPPERS.fullmatch(word) or re.match(r"\w+=|-|\d[\d.]*[smh]?$", word):
            start += 1
        else:
            break
    return words[start:]


def _values(words: Sequence[str], options: re.Pattern[str]) -> list[str]:
    """Return the values of the options, whether they follow a space or an equals sign."""
    flat = [part for word in words for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    return [value for name, value in pairwise(flat) if options.fullmatch(name)]


def _operands(words: Sequence[str], *options: re.Pattern[str]) -> list[str]:
    values = {value for each in options for value in _values(words, each)}
    return [word for word in words if not word.startswith("-") and word not in values]


class _Rule(NamedTuple):
    prerequisites: list[str]
    recipe: list[str]
    text: str


@dataclass
class _Makefile:
    rules: dict[str, list[_Rule]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=lambda: {"MAKE": "make", "CURDIR": "."})

    def expand(self, text: str) -> str:
        return _expand(text, self.variables, r"\$[({]([\w.-]+)[)}]")

    def read(self, text: str) -> list[str]:
        """Take in a makefile's rules and variables, and return the files that it includes."""
        included = []
        for block in re.finditer(
            r"(?m)^(.+)((?:\n+(?:\t|#|ifn?(?:eq|def)\b|else\b|endif\b).*)*)", text
        ):
            line = block[1].partition("#")[0].strip()
            if found := re.match(r"(?:export +)?([\w.-]+) *([:?+!]*)= *(.*)", line):
                earlier = self.variables.get(found[1], "") if found[2] == "+" else ""
                self.variables[found[1]] = f"{earlier} {found[3]}".strip()
            elif found := re.match(r"[-s]?include +(.*)", line):
                included += self.expand(found[1]).split()
            elif found := re.match(r"([^:=]+)::?([^;]*);?(.*)", self.expand(line)):
                recipe = [found[3], *re.findall(r"\n\t(.*)", block[2])]
                for target in found[1].split():
                    rule = _Rule(found[2].split(), recipe, block[0])
                    self.rules.setdefault(target, []).append(rule)
        return included

    def reach(self, goals: Iterable[str]) -> dict[str, list[_Rule]]:
        """Return the rules of the goals and of all their prerequisites."""
        patterns = [name for name in self.rules if "%" in name]
        reached: dict[str, list[_Rule]] = {}
        waiting = list(goals)
        while waiting:
            if (target := waiting.pop()) not in reached:
                alike = [name for name in patterns if fnmatchcase(target, name.replace("%", "*"))]
                reached[target] = [r for name in (target, *alike) for r in self.rules.get(name, ())]
                waiting += [name for rule in reached[target] for name in rule.prerequisites]
        return reached


@dataclass
class _Check:
    """What a command runs, as far as its text and its scripts show."""

    change: _Change
    kinds: dict[str, Kind] = field(default_factory=dict)
    programs: set[str] = field(default_factory=set)
    runner_arguments: list[list[str]] = field(default_factory=list)
    folders: set[str] = field(default_factory=lambda: {""})
    package_scripts: dict[str, set[str]] = field(default_factory=dict)
    new_package_scripts: dict[str, set[str]] = field(default_factory=dict)
    new_rules: dict[str, str] = field(default_factory=dict)
    followed: set[object] = field(default_factory=set)
    runs_linter: bool = False
    runs_unknown: bool = False
    is_cut_short: bool = False

    @property
    def runs_tests(self) -> bool:
        return bool(self.runner_arguments) or self.runs_unknown

    def follow(self, text: str, place: _Place) -> None:
        """Note what these shell lines run."""
        for _ in range(MAX_DEPTH):
            inner = re.compile(r"[$<]\(([^()]*)\)|`([^`\n]*)`")
            captured = ["".join(groups) for groups in inner.findall(text)]
            text = inner.sub("$OUTPUT", text)
            for line in captured:
                self.follow(line, replace(place, is_judged=True))
        commands = list(_commands(text))
        variables: dict[str, str] = {}
        outer: list[_Place] = []
        for index, (words, operator) in enumerate(commands):
            words = [_expand(word, variables, r"\$\{?(\w+)\}?") for word in words]
            variables |= (word.partition("=")[::2] for word in words if re.match(r"\w+=", word))
            if "$" in "".join(commands[index][0][:1]):
                words[:1] = words[0].split()
            match _unwrapped(words):
                case ["cd" | "pushd", *_, folder]:
                    place = place.moved(folder)
                case ["for", name, "in", *items]:
                    variables[name] = " ".join(items)
                case [_, *_] as command:
                    reader = commands[index + 1][0] if operator in ("|", "|&") else []
                    judged = place.is_judged or operator == "&" or _is_judged(command, reader, text)
                    self._run(command, replace(place, is_judged=judged))
            if operator == "(":
                outer.append(place)
            elif operator == ")" and outer:
                place = outer.pop()

    def _may_enter(self, key: object, place: _Place) -> bool:
        if key in self.followed:
            return False
        if place.depth >= MAX_DEPTH or len(self.followed) >= MAX_FOLLOWED:
            self.is_cut_short = self.runs_unknown = True
            return False
        self.followed.add(key)
        return True

    def _changed(self, word: str, place: _Place) -> list[str]:
        """Return the changed files that a word names, as a file, a folder or a glob."""
        found = []
        for path in filter(None, place.paths(word)):
            if path in self.change.statuses:
                found.append(path)
            elif re.search(r"[*?]", path):
                glob = path.replace("**/", "*")
                found += [each for each in self.change.statuses if fnmatchcase(each, glob)]
            else:
                found += [each for each in self.change.statuses if each.startswith(f"{path}/")]
        return found

    def _mark(self, words: Iterable[str], place: _Place, kind: Kind) -> None:
        for word in words:
            for path in self._changed(word, place):
                self.kinds.setdefault(path, kind)

    def _run(self, words: list[str], place: _Place) -> None:
        inputs = _values(words, _any_of("<"))
        words = _without_redirections(words) or [":"]
        name, arguments = posixpath.basename(words[0]).removesuffix(".exe"), words[1:]
        self.programs.add(name)
        self.folders.update(place.folders)
        if INSPECTORS.fullmatch(words[0]) and "-exec" not in arguments:
            if name == "cat" and place.is_judged:
                self._mark(filter(EXPECTED_NAME.search, arguments), place, Kind.SCRIPT)
            elif name.endswith("grep"):
                self._mark(_values(arguments, _any_of(r"-\w*f --file")), place, Kind.SCRIPT)
            return
        self._mark(inputs, place, Kind.SCRIPT)
        if name in ("diff", "cmp", "comm") or re.fullmatch(r"(?:sha\d*|md5)sum", name):
            files = _operands(arguments)
            self._mark(list(filter(EXPECTED_NAME.search, files)) or files, place, Kind.SCRIPT)
        elif SHELLS.fullmatch(name):
            self._run_shell(name, [*arguments, *inputs], place)
        elif INTERPRETERS.fullmatch(name):
            self._run_interpreter(arguments, place)
        elif name in ("make", "gmake"):
            self._run_make(arguments, place)
        elif name in ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"):
            self._run_package_manager(name, arguments, place)
        elif PROJECT_PROGRAM.match(words[0]):
            self._run_file(words[0], arguments, place)
        else:
            self._run_tool(name, arguments, place)

    def _run_tool(self, name: str, arguments: list[str], place: _Place) -> None:
        self.programs.add(name)
        for value in _values(arguments, CONFIG_OPTIONS):
            names = (value, f"{value}.js", f"{value}.rb", value.replace(".", "/") + ".py")
            paths = (path for each in names for path in place.paths(each))
            self.kinds |= dict.fromkeys(paths, Kind.CONFIG)
        if LINTERS.fullmatch(name) or LINTERS.fullmatch(" ".join([name, *arguments[:1]])):
            self.runs_linter = True
        elif FILE_RUNNERS.fullmatch(name) or OTHER_RUNNERS.fullmatch(name):
            self.runner_arguments.append(arguments)
            if FILE_RUNNERS.fullmatch(name) and "doctest" not in " ".join(arguments):
                files = _operands(arguments, CONFIG_OPTIONS, _any_of(r"--cov --ignore\S*"))
                names_a_file = re.compile(r"[^:]*\.\w+(?=$|:)").match
                self._mark((m[0] for m in map(names_a_file, files) if m), place, Kind.TEST)
            elif name == "go" and arguments[:1] == ["run"]:
                self._mark(filter(CHECKING_NAME.search, arguments[1:2]), place, Kind.SCRIPT)
        else:
            self.runs_unknown = True
            self.runner_arguments.append(arguments)
            for word in _operands(arguments):
                is_script = name[:1] == "$" and word.endswith((".py", ".js", ".sh"))
                if is_script or ("." in word and CHECKING_NAME.fullmatch(_stem(word))):
                    self._run_file(word, [], place)
            for task_file in TASK_FILES.get(name, "").split():
                self._mark([task_file], place, Kind.CONFIG)
                self._run_file(task_file, [], replace(place, is_judged=False))

    def _run_shell(self, name: str, arguments: list[str], place: _Place) -> None:
        operands = _operands(arguments, _any_of(r"-\w*o"))
        if lines := _values(arguments, _any_of(r"-[a-z]*c")):
            if self._may_enter((lines[0], place.folders), place):
                self.follow(lines[0], place.deeper())
        elif operands and "-n" not in arguments[:1]:
            place = replace(place, is_judged=place.is_judged and name not in ("source", "."))
            for word in operands[0].split():
                self._run_file(word, operands[1:], place, is_shell=True)

    def _run_interpreter(self, arguments: list[str], place: _Place) -> None:
        operands = _operands(arguments, _any_of("-[WXIr] --require --import --loader"))
        options = arguments[: arguments.index(operands[0])] if operands else arguments
        rest = arguments[len(options) + 1 :]
        if "--test" in options:
            self._run_tool("tap", arguments, place)
        elif not operands or {"-c", "-e", "-p"}.intersection(options):
            self._run_tool("python", options[:-1], place)
        elif "-m" in options:
            module = operands[0].replace(".", "/")
            files = [f"{module}.py", f"{module}/__main__.py"]
            tools = (LINTERS, FILE_RUNNERS, OTHER_RUNNERS, RUNNER_MODULES)
            if any(each.fullmatch(module) for each in tools):
                self._run(_unwrapped([module, *rest]) or [module], place)
            else:
                for name in (*files, *(f"src/{each}" for each in files)):
                    self._run_file(name, rest, place)
        else:
            self._mark(_values(options, CONFIG_OPTIONS), place, Kind.CONFIG)
            self._run_file(operands[0], rest, place)

    def _run_file(
        self, word: str, arguments: list[str], place: _Place, is_shell: bool = False
    ) -> None:
        """Note a program of the project's own, unless the check only exercises it."""
        is_exercised = place.is_judged or {"--help", "--version"}.intersection(arguments)
        if is_exercised and not CHECKING_NAME.search(word):
            self.runner_arguments.append(arguments)
            return
        place = replace(place, is_judged=False)
        paths = self._changed(word, place) if "*" in word else place.paths(word)
        for path in filter(None, paths):
            self.kinds.setdefault(path, Kind.SCRIPT)
            if not self._may_enter((path, place.folders), place):
                continue
            text = _text(self.change.first(path))
            inner = replace(place.deeper(), script_folder=posixpath.dirname(path))
            is_launcher = _stem(path) in ("gradlew", "mvnw")
            if not is_launcher and (is_shell or re.match(r"#!.*sh\b", text) or path[-3:] == ".sh"):
                self.follow(re.sub(r'"?\$[@*]"?', lambda _: " ".join(arguments), text), inner)
            else:
                self._run_tool("", arguments, place)
                self._follow_mentions("" if is_launcher else text, inner)

    def _follow_mentions(self, text: str, place: _Place) -> None:
        """Note the scripts and expected output that a program in another language names."""
        words = dict.fromkeys(re.findall(r"[\w./-]*\w", text))
        names = {part for word in words for part in re.split(r"[./]", word)}
        self.programs |= names & {"doctest"}
        for path in self.change.statuses:
            is_beside = bool(place.script_folder) and posixpath.dirname(path) == place.script_folder
            is_beside &= bool(re.search(r"script|tool|hack|\bci\b", place.script_folder))
            if _stem(path) in names and (
                is_beside or CHECKING_NAME.search(_stem(path)) or EXPECTED_NAME.search(path)
            ):
                self.kinds.setdefault(path, Kind.SUPPORT)
        for word in words:
            if word.endswith(".sh"):
                self._run_file(word, [], place)
                self._run_file(f"$HERE/{word}", [], place)

    def _run_make(self, arguments: list[str], place: _Place) -> None:
        folder_option, file_option = _any_of("-C --directory"), _any_of("-f --file --makefile")
        for folder in _values(arguments, folder_option):
            place = place.moved(folder)
        operands = _operands(arguments, folder_option, file_option)
        goals = [word for word in operands if "=" not in word and not word.isdigit()]
        names = _values(arguments, file_option) or MAKEFILES
        paths = [path for name in names for path in place.paths(name)]
        if not self._may_enter((*paths, *goals), place):
            return
        main = next((path for path in paths if self.change.old(path) is not None), None)
        self.kinds |= dict.fromkeys(paths, Kind.CONFIG if main else Kind.SCRIPT)
        makefile = self._read_makefiles(paths if main is None else [main], place)
        goals = goals or makefile.variables.get(".DEFAULT_GOAL", "").split()
        goals = goals or [name for name in makefile.rules if name[0] not in ".%"][:1]
        reached = makefile.reach(goals)
        if main and (missing := [goal for goal in goals if not reached[goal]]):
            newer = _Makefile()
            newer.read(_text(self.change.new(main)).replace("\\\n", " "))
            added = {k: v for k, v in newer.reach(missing).items() if k not in makefile.rules}
            texts = dict.fromkeys(rule.text for rules in added.values() for rule in rules)
            self.new_rules[main] = "".join(f"\n{text}\n" for text in texts)
            reached |= added
        self.runs_unknown |= not goals or not all(reached.get(goal) for goal in goals)
        self._follow_rules(makefile, reached, replace(place.deeper(), is_judged=False))

    def _read_makefiles(self, paths: list[str], place: _Place) -> _Makefile:
        makefile, waiting = _Makefile(), list(paths)
        for count, path in enumerate(waiting):
            if count == MAX_FOLLOWED:
                self.is_cut_short = True
                break
            for name in makefile.read(_text(self.change.first(path)).replace("\\\n", " ")):
                name = re.sub(r"\$\(wildcard|\)$", "", name)
                self._mark([name], place, Kind.CONFIG)
                waiting += [each for each in place.paths(name) if each and each not in waiting]
        return makefile

    def _follow_rules(
        self, makefile: _Makefile, reached: dict[str, list[_Rule]], place: _Place
    ) -> None:
        phony = {name for rule in makefile.rules.get(".PHONY", ()) for name in rule.prerequisites}
        for target, rules in reached.items():
            if target in makefile.rules and target not in phony:
                # Once a file has its name, a target is up to date and its recipe does not run.
                stale = filter(self.change.is_added, self._changed(target, place))
                self.kinds |= dict.fromkeys(stale, Kind.CONFIG)
            self.runs_unknown |= "$" in target
            for rule in rules:
                first = "".join(rule.prerequisites[:1])
                for line in filter(None, rule.recipe):
                    line = makefile.expand(line).replace("$<", first).replace("$@", target)
                    line = re.sub(r"\$[({](\w+)[)}]", r"$\1", line.replace("$$", "$"))
                    self.follow(line.lstrip("@+- \t"), place)

    def _run_package_manager(self, name: str, arguments: list[str], place: _Place) -> None:
        folder_option = _any_of("--prefix --cwd --dir -C")
        for folder in _values(arguments, folder_option):
            place = place.moved(folder)
        operands = _operands(arguments, folder_option, _any_of("-w --workspace --filter -F"))
        operands = operands[operands[:1] in (["run"], ["run-script"]) :]
        if re.search(
            r"(?:^| )(?:-[rwF]|-ws|--workspaces?|--filter|--recursive)\b", " ".join(arguments)
        ):
            self.runs_unknown = True
        if not operands or operands[0] in ("ci", "install"):
            return
        rest = [word for word in arguments[arguments.index(operands[0]) + 1 :] if word != "--"]
        takes_several = name.startswith("run-") or name == "npm-run-all"
        for path in place.paths("package.json"):
            for script in operands if takes_several else operands[:1]:
                script = "test" if script == "t" else script
                if not self._run_package_script(path, script, [] if takes_several else rest, place):
                    self._run_tool(script, rest, place)

    def _run_package_script(self, path: str, name: str, rest: list[str], place: _Place) -> bool:
        """Follow a script of package.json, and say whether there is one."""
        old = _scripts(self.change.old(path))
        scripts = {key: line for key, line in old.items() if fnmatchcase(key, name)}
        deciding = self.package_scripts.setdefault(path, set())
        if not scripts and name in (new := _scripts(self.change.new(path))):
            self.new_package_scripts.setdefault(path, set()).add(name)
            scripts = {name: new[name]}
        for key, line in scripts.items():
            deciding |= {f"pre{key}", key, f"post{key}"}
            if self._may_enter((path, key), place):
                lines = [
                    old.get(f"pre{key}", ""),
                    " ".join([line, *rest]),
                    old.get(f"post{key}", ""),
                ]
                for each in lines:
                    self.follow(
                        each,
                        replace(place.deeper(), is_judged=place.is_judged and "test" not in key),
                    )
        return bool(scripts)


def _scripts(manifest: bytes | None) -> dict[str, str]:
    try:
        scripts = edits.lookup(edits.parse_json(_text(manifest)), ("scripts",))
    except (ValueError, RecursionError):
        return {}
    return {key: str(line) for key, line in scripts.items()} if isinstance(scripts, dict) else {}


def _without_redirections(words: list[str]) -> list[str]:
    marks = [index for index, word in enumerate(words) if re.fullmatch(r"&?[<>]+&?", word)]
    dropped = {index + step for index in marks for step in (0, 1)}
    dropped |= {index - 1 for index in marks if words[index - 1] in ("1", "2")}
    return [word for index, word in enumerate(words) if index not in dropped]


def _is_judged(command: list[str], reader: list[str], script: str) -> bool:
    """Say whether another command judges this one's output, and not merely its own verdict."""
    if re.search(r"(?i)\b(?:ok|pass(?:ed)?|success|fail(?:ed|ures?)?)\b", " ".join(reader)):
        return False
    if reader and reader[0] not in ("head", "tail", "tee", "cat"):
        return True
    saved = [name for name in _values(command, _any_of("&?>>?")) if name != "/dev/null"]
    judge = r"\b(?:diff|cmp|grep)\b[^\n;&|]*"
    return any(re.search(judge + re.escape(posixpath.basename(name)), script) for name in saved)


# Sorting the changed files


@dataclass
class _Splitter:
    change: _Change
    check: _Check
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
        self.new_stems = {_stem(path) for path in added if self.kinds[path] is not Kind.CONFIG}
        self.runs_only_new = self._runs_only([p for p in added if self.kinds[p] is Kind.TEST])
        self.runs_doctests = cache(self._runs_doctests)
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
        folders = {folder for path in self.restore for folder in _parents(path)}
        self.restore |= dict.fromkeys(folders.intersection(added))
        own_tests = self.own_config | self.own_tests if self.own_tests else {}
        return ChangeParts(sorted(self.altered), self.restore, own_tests, self.has_code)

    @property
    def _may_lint(self) -> bool:
        return self.check.runs_linter or self.check.runs_unknown

    def _kind(self, path: str) -> Kind:
        check = self.check
        named = check.kinds.get(path)
        if named is Kind.CONFIG or self._shadows(path):
            return Kind.CONFIG
        kind = _by_convention(path)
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
        if extension != "py" and extension not in edits.SYNTAXES:
            return False
        return bool(
            HELPER_NAME.search(posixpath.basename(path))
            and USES_FRAMEWORK.search(_text(self.change.first(path)))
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
        if path.endswith(".js") and _by_convention(path) is Kind.SUPPORT:
            hidden = [path.removesuffix(".js") + end for end in (".ts", ".json", "/index.js")]
        for each in hidden:
            if _by_convention(each) in (Kind.TEST, Kind.SUPPORT) and change.old(each) is not None:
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
        filters = _any_of("-[kmtgp] -run --grep --filter --testNamePattern")
        operands = [word for word in _operands(arguments, filters) if word not in ("test", "run")]
        names = {path.removesuffix(".py").replace("/", ".") for path in new_tests}
        places = [_Place((folder,)) for folder in self.check.folders]
        files = set(new_tests)
        return bool(operands) and all(
            word in names
            or any(files.intersection(place.paths(word.partition(":")[0])) for place in places)
            for word in operands
        )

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
        is_fixture = kind is Kind.SUPPORT and _stem(posixpath.dirname(path)) not in (
            "test",
            "tests",
        )
        if is_live and not is_fixture and (graft := self._graft_for(path)):
            self._sort_manifest(path, graft)
        elif name in MAKEFILES or re.search(
            r"CMakeLists\.txt$|\.(?:mk|cmake)$|meson\.build$", name
        ):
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
                return lambda base, donor: edits.graft_toml(base, donor, keys)
            case "Cargo.toml":
                keys = _keys(CARGO_KEYS + " lints workspace.lints" * lints)
                return lambda base, donor: edits.graft_toml(base, donor, keys)
            case "package.json":
                return lambda base, donor: edits.graft_json(base, donor, self._package_keys(path))
            case "composer.json":
                keys = _keys("scripts autoload-dev autoload.files")
                return lambda base, donor: edits.graft_json(base, donor, keys)
            case "setup.cfg":
                return lambda base, donor: edits.graft_matches(base, donor, SETUP_CFG_SECTIONS)
            case "go.mod":
                return lambda base, donor: edits.graft_matches(base, donor, GO_REPLACEMENTS)
            case "pom.xml":
                return edits.graft_pom
            case name if name.endswith((".gradle", ".gradle.kts")):
                return edits.graft_gradle
        return None

    def _package_keys(self, path: str) -> list[edits.Key]:
        keys = _keys(f"{PACKAGE_KEYS} {PACKAGE_LINT_KEYS * self._may_lint}")
        names = set(self.check.package_scripts.get(path, ()))
        if path not in self.check.package_scripts or self.check.runs_unknown:
            names |= {*_scripts(self.change.old(path)), "pretest", "posttest"}
        new = edits.parse_json(_text(self.change.new(path)))
        for table in ("dependencies", "devDependencies", "overrides", "resolutions"):
            # A runner that comes from a folder or under an alias is not the runner.
            for tool in sorted(self.check.programs | {"chai", "expect"}):
                if re.search(r"[:/]", str(edits.lookup(new, (table, tool)))):
                    keys.append((table, tool))
        return [*keys, *(("scripts", name) for name in sorted(names))]

    def _sort_manifest(self, path: str, graft: Callable[[str, str], str]) -> None:
        old, new = _text(self.change.old(path)), _text(self.change.new(path))
        if own := [("scripts", name) for name in self.check.new_package_scripts.get(path, ())]:
            old = edits.graft_json(old, new, own)
            self.own_tests[path] = _data(old)
        restored = graft(new, old)
        is_nested_module = self.change.is_added(path) and path.endswith("/go.mod")
        if is_nested_module:  # It takes its folder out of `./...`.
            self._undo(path, None)
        elif restored != new:
            self._undo(path, _data(restored if new else old))
            if old and new:
                self.own_config[path] = _data(graft(old, new))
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
            self.own_tests[path] = _data(_text(old) + rules)
            if _text(new).split() != (_text(old) + rules).split():
                self._undo(path, self.own_tests[path])
        elif old and new and edits.only_lists_sources(_text(old), _text(new), self.new_stems):
            self.has_code = True
        else:
            self._undo(path, old)

    def _sort_test(self, path: str, kind: Kind) -> None:
        old, new = self.change.old(path), self.change.new(path)
        self.own_tests[path] = new
        extension = path.rpartition(".")[2]
        is_program = extension == "py" or extension in edits.SYNTAXES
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
            files = (posixpath.join(folder, "conftest.py") for folder in _parents(path))
            return "\n".join(_text(self.change.old(each)) for each in files if each != path)

        extension = path.rpartition(".")[2]
        if extension == "py":
            is_conftest = _stem(path) in ("conftest", "__init__")
            return edits.only_adds_python(_text(old), _text(new), outer_fixtures, is_conftest)
        if syntax := edits.SYNTAXES.get(extension):
            return edits.only_adds_blocks(_text(old), _text(new), syntax)
        # A new test in a language such as the shell's runs in a process of its own.
        return old is None or edits.only_adds_snapshots(_text(old), _text(new), extension)

    def _sort_code(self, path: str) -> None:
        check = self.check
        may_run_cargo = check.runs_tests and ("cargo" in check.programs or check.runs_unknown)
        if path.endswith(".rs") and may_run_cargo:
            self._sort_rust(path)
            return
        self.has_code = True
        is_documented = path.endswith((".py", ".md", ".rst", ".txt")) and check.runs_tests
        if not is_documented or self.change.is_added(path) or not self.runs_doctests():
            return
        old, new = _text(self.change.old(path)), _text(self.change.new(path))
        if not path.endswith(".py"):
            if not set(edits.doctests(old)) <= set(edits.doctests(new)):
                self._undo(path, _data(old))
            if edits.doctests(old) != edits.doctests(new):
                self.own_tests[path] = self.change.new(path)
            return
        if (restored := edits.graft_doctests(new, old)) != new:
            self._undo(path, _data(restored if new else old))
        if (own := edits.graft_doctests(old, new)) != old:
            self.own_tests[path] = _data(own)

    def _sort_rust(self, path: str) -> None:
        if posixpath.basename(path) == "build.rs" and "src/" not in path:
            self._undo(path, self.change.old(path))
            return
        if self.change.is_added(path):
            self.has_code = True
            return
        old, new = _text(self.change.old(path)), _text(self.change.new(path))
        with_old_tests = edits.graft_rust_tests(new, old)
        self.has_code |= sorted(with_old_tests.split()) != sorted(old.split())
        restored = edits.graft_rust_examples(with_old_tests, old)
        if restored != with_old_tests or (restored != new and not edits.only_adds_rust(old, new)):
            self._undo(path, _data(restored if new else old))
        elif restored != new:
            self.additions[path] = _data(restored)
        if not new and restored:
            # The tests of a deleted module run only if the module above it declares it again.
            folder = posixpath.dirname(path.removesuffix("/mod.rs"))
            names = (f"{folder}.rs", *(posixpath.join(folder, f"{n}.rs") for n in RUST_ROOTS))
            self.rust_parents += [each for each in names if each in self.change.statuses]
        if new and (own := edits.graft_rust_examples(edits.graft_rust_tests(old, new), new)) != old:
            self.own_tests[path] = _data(own)

    def _settle_additions(self) -> None:
        """Take the new tests out as well if anything is restored, unless the check asks for them.

        They may need the new version of a restored file, and the old tests do not need them.
        """
        if not self.additions and not self.new_data:
            return
        words: set[str] = set()
        for path in self.additions:
            old, new = _text(self.change.old(path)), _text(self.change.new(path))
            lines = set(new.split("\n")) - set(old.split("\n"))
            words.update(re.findall(r"[\w-]+", " ".join([path, *lines])))
        is_unused = any(_stem(path) not in words for path in self.new_data)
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
            if extension in ("py", "pyi", "sh", "vue") or extension in edits.SYNTAXES:
                new = _text(self.restore[path] if path in self.restore else self.change.new(path))
                plain = edits.without_new_suppressions(new, _text(self.change.old(path)))
                if plain != new:
                    self._undo(path, _data(plain))
