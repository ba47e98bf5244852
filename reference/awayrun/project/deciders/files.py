"""The files of a change, and what each one is to a check as far as its path shows."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache

REMEMBERED_PATHS = 4096

Reader = Callable[[str], bytes | None]


class Kind(Enum):
    """What a file is to a check."""

    CODE = auto()
    TEST = auto()
    SUPPORT = auto()  # A helper, a fixture or a snapshot.
    CONFIG = auto()  # It takes effect merely by being there.
    LINT_CONFIG = auto()
    SCRIPT = auto()  # The check runs it, or compares against it.


@cache
def any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.replace("JS", "[cm]?[jt]sx?").split()))


def _files(patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|/)(?:{any_of(patterns).pattern})$")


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
RUNNER_MODULES = any_of(r"_?pytest\w* py pluggy iniconfig nose2? coverage tox nox hypothesis mock")
LINTER_MODULES = any_of("mypy ruff flake8 pylint black isort")


@lru_cache(maxsize=REMEMBERED_PATHS)
def by_convention(path: str) -> Kind | None:
    return next((kind for kind, pattern in CONVENTIONS if pattern.search(path)), None)


def text_of(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def parents(path: str) -> Iterator[str]:
    while path.strip("/"):
        path = posixpath.dirname(path)
        yield path


@dataclass(frozen=True)
class Change:
    statuses: Mapping[str, str]
    before: Reader
    after: Reader
    _contents: dict[tuple[Reader, str], bytes | None] = field(default_factory=dict)

    def is_added(self, path: str) -> bool:
        return self.statuses.get(path) == "A"

    def old(self, path: str) -> bytes | None:
        return None if self.is_added(path) else self._read(self.before, path)

    def new(self, path: str) -> bytes | None:
        if path not in self.statuses:
            return self._read(self.before, path)
        return None if self.statuses[path] == "D" else self._read(self.after, path)

    def first(self, path: str) -> bytes | None:
        """Return the file as it was, or as it is if the row added it."""
        return self._read(self.after if self.is_added(path) else self.before, path)

    def _read(self, reader: Reader, path: str) -> bytes | None:
        if (reader, path) not in self._contents:
            self._contents[reader, path] = reader(path)
        return self._contents[reader, path]
