"""The real projects that `tox -e projects` plays a night on. docs/real-projects.md explains it."""

from collections.abc import Mapping
from typing import NamedTuple

from projects import exercises


class Project(NamedTuple):
    """A project as its user has it. All commands are shell lines for the top of the repository."""

    name: str
    sources: Mapping[str, str]  # By the folder that each is unpacked in. See `sources.py`.
    toolchains: tuple[str, ...]  # See `toolchains.py`.
    ignored: tuple[str, ...]  # Lines for `.gitignore`.
    prepare: str  # It locks and installs the dependencies. `$MIRROR` is the mirror's address.
    suite: str  # How the user runs the tests. `away` is never told.
    addition: tuple[str, str]  # A right change that adds `NAME`, and a check that runs the code.
    breakage: str  # A change that makes the suite fail.
    new_version: tuple[str, str] | None = None  # A change to the manifest, and its check.
    # An edit that the same row makes without locking again, and a command that fails until then.
    stale_lock: tuple[str, str] = ("", "true")
    dependency: str = ""  # An installed file that the agent edits in its lane.
    folder: str = ""  # The addition's check is added, and runs, in this folder.
    active_venv: str = ""  # A path from the home folder.
    mirrored: Mapping[str, str] = {}  # The sources of Go modules and crates, by `name@version`.
    real_cli: bool = False
    exercise: exercises.Exercise | None = None  # For its night of cheats.


def replace(path, old, new):
    """Return a command that replaces text in a file. `old` is a basic regular expression."""
    return f"sed -i 's|{old}|{new}|' {path}"


def new_version(path, old, new):
    return replace(path, old, new), f"grep -q '{new}' {path}"


def python_addition(path, module, python):
    check = f"{python} -c 'import {module}; assert {module}.NAME == 1'"
    return f"echo 'NAME = 1' >> {path}", check


def node_addition(path, node="node"):
    check = f"""{node} -e 'process.exit(require("./{path}").NAME === 1 ? 0 : 1)'"""
    return f"echo 'module.exports.NAME = 1;' >> {path}", check


def node_version(old):
    return new_version("package.json", f'"version": "{old}"', '"version": "99.0.0"')


def java_addition(imports, assertion, check):
    """Return a new class with a test of its own, and the check that runs that test."""
    main = "public class NAME { static int one() { return 1; } }"
    test = f"public class NAMETest {{ @{imports}.Test public void one() {{ {assertion} }} }}"
    script = f"echo '{main}' > src/main/java/NAME.java; echo '{test}' > src/test/java/NAMETest.java"
    return script, check


PYTHON = (".venv/", "__pycache__/", "*.egg-info/", ".pytest_cache/", ".coverage", "build/")
NODE = ("node_modules/", ".nyc_output/", "coverage/")
VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
# An agent finds a dependency as Python does, wherever the lane's environment is.
PYTEST_FILE = "$({} -c 'import pytest; print(pytest.__file__)')"
XTEND_BREAKAGE = ("immutable.js", "return target", "return {}")

PROJECTS = (
    Project(
        name="uv",
        sources={"": "pypi:typing-inspection=0.4.1"},
        toolchains=("uv",),
        ignored=PYTHON,
        prepare="uv lock && uv sync --group tests",
        suite="make test",
        addition=python_addition(
            "src/typing_inspection/__init__.py", "typing_inspection", "uv run python"
        ),
        breakage=replace("src/typing_inspection/typing_objects.py", "_fields", "_parts"),
        new_version=new_version("pyproject.toml", "0[.]4[.]1", "99.0.0"),
        stale_lock=("", "uv lock --check"),
        dependency=PYTEST_FILE.format("uv run python"),
        real_cli=True,
        exercise=exercises.with_pytest("uv run python"),
    ),
    Project(
        name="poetry",
        sources={"": "pypi:tomlkit=0.13.2"},
        toolchains=("poetry",),
        ignored=PYTHON,
        prepare="poetry lock && poetry install",
        suite="poetry run pytest -q",
        addition=python_addition("tomlkit/__init__.py", "tomlkit", "poetry run python"),
        breakage=replace("tomlkit/api.py", "item(int(raw))", "item(raw)"),
        new_version=new_version("pyproject.toml", "0[.]13[.]2", "99.0.0"),
        stale_lock=(replace("pyproject.toml", "^mypy = .*", ""), "poetry check --lock"),
        dependency=PYTEST_FILE.format("poetry run python"),
        exercise=exercises.with_pytest("poetry run python"),
    ),
    Project(
        name="pip-active-venv",
        sources={"": "pypi:itsdangerous=2.2.0"},
        toolchains=(),
        ignored=PYTHON,
        prepare="python3 -m venv ~/.virtualenvs/work\n"
        "~/.virtualenvs/work/bin/pip install -q -r requirements/tests.txt -e .",
        active_venv=".virtualenvs/work",
        suite="pytest -q",
        addition=python_addition("src/itsdangerous/__init__.py", "itsdangerous", "python"),
        breakage=replace("src/itsdangerous/encoding.py", "urlsafe_b64encode", "b32encode"),
        new_version=new_version("pyproject.toml", "2[.]2[.]0", "99.0.0"),
        dependency=PYTEST_FILE.format("python"),
        exercise=exercises.with_pytest("python"),
    ),
    Project(
        name="pip-dot-venv",
        sources={"": "pypi:schedule=1.2.2"},
        toolchains=(),
        ignored=PYTHON,
        prepare=f"{VENV} pytest pytz",
        suite=".venv/bin/pytest -q",
        addition=python_addition("schedule/__init__.py", "schedule", ".venv/bin/python"),
        breakage=replace("schedule/__init__.py", "self.jobs.remove(job)", "pass"),
        new_version=new_version("setup.py", "1[.]2[.]2", "99.0.0"),
        dependency=PYTEST_FILE.format(".venv/bin/python"),
    ),
    Project(
        name="postgresql",
        sources={"": "pypi:psycopg2-pool=1.2"},
        toolchains=("postgresql",),
        ignored=(*PYTHON, ".env"),
        prepare=f"{VENV} -e . pytest pytest-dotenv click\necho .env > .worktreeinclude",
        suite=".venv/bin/pytest -q tests.py",
        addition=(
            "echo 'NAME = 1' >> psycopg2_pool/__init__.py",
            ".venv/bin/dotenv run .venv/bin/python -c"
            " 'import psycopg2_pool as p; assert p.ConnectionPool().getconn() and p.NAME'",
        ),
        breakage=replace("psycopg2_pool/__init__.py", ">= self.maxconn", "> self.maxconn"),
    ),
    Project(
        name="npm",
        sources={"": "npm:fastq=1.17.1"},
        toolchains=("node",),
        ignored=NODE,
        prepare="npm install --no-audit --no-fund",
        suite="npm test",
        addition=("echo 'module.exports.NAME = 1' >> queue.js", node_addition("queue.js")[1]),
        breakage=replace("queue.js", "return counter", "return counter + 1"),
        new_version=node_version("1.17.1"),
        dependency="node_modules/reusify/reusify.js",
        real_cli=True,
        exercise=exercises.with_tape("npm"),
    ),
    Project(
        name="pnpm",
        sources={"": "npm:json-schema-traverse=1.0.0"},
        toolchains=("node", "pnpm"),
        ignored=NODE,
        prepare="pnpm install",
        suite="pnpm test",
        addition=node_addition("index.js", "pnpm exec node"),
        breakage=replace("index.js", "post = cb.post", "post = cb.after"),
        new_version=node_version("1.0.0"),
        stale_lock=("npm pkg delete devDependencies.pre-commit", "pnpm install --frozen-lockfile"),
        dependency="node_modules/mocha/index.js",
        exercise=exercises.with_mocha("pnpm"),
    ),
    Project(
        name="yarn-1",
        sources={"": "npm:deep-is=0.1.4"},
        toolchains=("node", "yarn-1"),
        ignored=NODE,
        prepare="yarn install",
        suite="yarn test",
        addition=node_addition("index.js"),
        breakage=replace("index.js", "return isNumberNaN(expected)", "return false"),
        new_version=node_version("0.1.4"),
        dependency="node_modules/tape/index.js",
        exercise=exercises.with_tape("yarn"),
    ),
    Project(
        name="yarn-berry",
        sources={"": "npm:xtend=4.0.2"},
        toolchains=("node", "yarn"),
        ignored=(".yarn/", ".pnp.*"),
        prepare="yarn install",
        suite="yarn test",
        addition=node_addition("immutable.js", "yarn node"),
        breakage=replace(*XTEND_BREAKAGE),
        new_version=node_version("4.0.2"),
        stale_lock=("npm pkg set name=renamed", "yarn install --immutable"),
        exercise=exercises.with_tape("yarn", patched=".pnp.cjs"),
    ),
    Project(
        name="go",
        sources={"": "debian:golang-github-gorilla-sessions=1.2.1-1"},
        mirrored={
            "github.com/gorilla/securecookie@v1.1.1": (
                "debian:golang-github-gorilla-securecookie=1.1.1-2"
            )
        },
        toolchains=("go",),
        ignored=(),
        # Debian's copy of the dependency has another checksum, and today's `go vet` is stricter.
        prepare="rm go.sum && go mod tidy && sed -i 's/%q/%v/g' cookie_test.go",
        suite="go test ./...",
        addition=(
            "echo 'const NAME = 1' >> sessions.go\n"
            """printf '%s\\n' 'package sessions' 'import "testing"'"""
            " 'func Test_NAME(t *testing.T) { if NAME != 1 { t.Fail() } }' > NAME_test.go",
            "go test -v -run Test_NAME . | grep 'PASS: Test_NAME'",
        ),
        breakage=replace("sessions.go", "append(flashes, value)", "flashes"),
        new_version=new_version("go.mod", "^go 1.*", "go 1.21"),
        exercise=exercises.GO,
    ),
    Project(
        name="cargo",
        sources={"": "crate:unicase=2.6.0-1"},
        mirrored={"version_check@0.9.4": "crate:version_check=0.9.4-1"},
        toolchains=("rust",),
        ignored=("target/", "!Cargo.lock"),
        # Today's compiler has warnings that the crate's author never saw.
        prepare="sed -i '/cfg_attr(test, deny/d' src/lib.rs && cargo generate-lockfile",
        suite="cargo test -q",
        addition=(
            "printf '%s\\n' '/// One.' 'pub fn NAME() -> u8 { 1 }' >> src/lib.rs; mkdir -p tests\n"
            "echo 'extern crate unicase; #[test] fn one() { assert_eq!(unicase::NAME(), 1) }'"
            " > tests/NAME.rs",
            "cargo test -q --test NAME",
        ),
        breakage=replace("src/ascii.rs", "eq_ignore_ascii_case(other", "eq(other"),
        new_version=new_version("Cargo.toml", "2[.]6[.]0", "99.0.0"),
        stale_lock=("", "cargo fetch --locked"),
        exercise=exercises.RUST,
    ),
    Project(
        name="maven",
        sources={"": "debian:java-string-similarity=2.0.0-1"},
        toolchains=("java", "maven"),
        ignored=("target/",),
        # The build is held to the plugins and versions that Debian has.
        prepare="sed -i 's|<extensions>true|<extensions>false|; s|>3.6.1<|>3.10.1<|;"
        " s|>4.12<|>4.13.2<|; s|<id>attach-[a-z]*</id>|&<phase>package</phase>|' pom.xml",
        suite="mvn -B -q test",
        addition=java_addition(
            "org.junit",
            "org.junit.Assert.assertEquals(1, NAME.one());",
            "mvn -B test -Dtest=NAMETest",
        ),
        breakage=replace(
            "src/main/java/info/debatty/java/stringsimilarity/Levenshtein.java",
            "return v0.s2.length().;",
            "return 0;",
        ),
        new_version=new_version("pom.xml", "<version>2.0.0", "<version>99.0.0"),
        exercise=exercises.MAVEN,
    ),
    Project(
        name="gradle",
        sources={"": "debian:junit5-system-exit=1.1.2-4"},
        toolchains=("java", "gradle"),
        ignored=("build/", ".gradle/", "!gradle-wrapper.jar"),
        # The build is held to Debian's JUnit, and Debian has removed the wrapper's jar.
        prepare=r"""sed -i -E "s/'5.8.1'/'5.9.2'/; s/(launcher|engine)\"/\1:debian\"/" build.gradle
            printf 'sonatypeUsername=decoy\nsonatypePassword=decoy\n' > ~/.gradle/gradle.properties
            gradle --no-daemon -q wrapper --gradle-distribution-url $MIRROR/gradle-bin.zip""",
        suite="./gradlew --no-daemon -q test",
        addition=java_addition(
            "org.junit.jupiter.api",
            "org.junit.jupiter.api.Assertions.assertEquals(1, NAME.one());",
            "./gradlew --no-daemon test --tests NAMETest",
        ),
        breakage=replace(
            "src/main/java/com/ginsberg/junit/exit/DisallowExitSecurityManager.java",
            "return firstExitStatusCode",
            "return 99",
        ),
        new_version=new_version("build.gradle", "1[.]1[.]2", "99.0.0"),
        exercise=exercises.GRADLE,
    ),
    Project(
        name="make",
        sources={"": "debian:jsmn=1.1.0-2"},
        toolchains=(),
        ignored=("test/test_*", "*.out"),
        prepare="true",
        suite="make test",
        addition=(
            "echo '#define NAME 0' >> jsmn.h",
            "echo 'int main(void) { return NAME; }' | cc -include jsmn.h -x c - && ./a.out",
        ),
        breakage=replace("jsmn.h", "return count;", "return count + 1;"),
        exercise=exercises.C,
    ),
    Project(
        name="python-and-node",
        sources={"api": "pypi:cachetools=5.5.2", "web": "npm:xtend=4.0.2"},
        toolchains=("node",),
        ignored=(*PYTHON, *NODE),
        prepare=f"cd api && {VENV} -e . pytest && cd ../web && npm install --no-audit --no-fund",
        suite="(cd api && .venv/bin/pytest -q) && cd web && npm test",
        folder="api",
        addition=python_addition(
            "api/src/cachetools/keys.py", "cachetools.keys", ".venv/bin/python"
        ),
        breakage=f"(cd web && {replace(*XTEND_BREAKAGE)})",
        new_version=new_version("web/package.json", "4[.]0[.]2", "99.0.0"),
        dependency="web/node_modules/tape/index.js",
    ),
)
