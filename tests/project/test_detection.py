"""Which projects, set-up and suite a repository's committed files show."""

import pytest

from awayrun.project.detection import Source, dependencies_of, find_parts, suites_of

PACKAGE = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'
PYPROJECT = '[project]\nname = "shop"\ndependencies = ["Flask>=3"]\n'
PYTESTS = {"tests/test_a.py": "def test_a(): ..."}
VALUES = {"install": "INSTALL", "user_python": "PYTHON", "wheels": "WHEELS"}


def source_of(files, installed=None):
    return Source(
        list(files), lambda path: files.get(path, ""), lambda _: installed, lambda _: VALUES
    )


def detect(files, installed=None):
    parts = find_parts(source_of(files, installed))
    return list(map(str, parts)), suites_of(parts)


@pytest.mark.parametrize(
    ("files", "part", "suite"),
    [
        ({"pyproject.toml": PYPROJECT, "uv.lock": "", **PYTESTS}, "uv", "uv run python -m pytest"),
        ({"pyproject.toml": "[tool.poetry]", **PYTESTS}, "Poetry", "poetry run python -m pytest"),
        ({"requirements/dev.txt": "pytest", **PYTESTS}, "pip", "python -m pytest"),
        ({"requirements.txt": "pytest", "tests.py": ""}, "pip", "python -m pytest tests.py"),
        ({"setup.py": "", "test_a.py": "import unittest"}, "pip", "python -m unittest"),
        (
            {"setup.py": "", "tests/test_a.py": "import unittest"},
            "pip",
            "python -m unittest discover -s tests",
        ),
        (
            {"requirements.txt": "", "manage.py": "", "a/tests.py": ""},
            "pip",
            "python manage.py test",
        ),
        ({"package.json": PACKAGE}, "npm, no lock file", "npm test"),
        ({"package.json": PACKAGE, "package-lock.json": ""}, "npm", "npm test"),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, "pnpm", "pnpm test"),
        ({"package.json": PACKAGE, "yarn.lock": "# yarn lockfile v1"}, "Yarn 1", "yarn test"),
        ({"package.json": PACKAGE, "yarn.lock": "\n__metadata:"}, "Yarn", "yarn test"),
        (
            {"package.json": PACKAGE, "yarn.lock": "\n__metadata:\n  version: 6\n"},
            "Yarn, local cache",
            "yarn test",
        ),
        ({"go.mod": "", "a/a_test.go": ""}, "Go", "go test ./..."),
        ({"Cargo.toml": "", "src/lib.rs": ""}, "Cargo", "cargo test"),
        ({"pom.xml": "", "src/test/java/A.java": ""}, "Maven", "mvn "),
        ({"pom.xml": "", "mvnw": "", "a/src/test/A.java": ""}, "Maven wrapper", "./mvnw "),
        ({"build.gradle.kts": "", "src/test/A.kt": ""}, "Gradle", "gradle "),
        ({"Makefile": "all:\ncheck test: all\n\t./run"}, "Make", "make test"),
    ],
)
def test_each_ecosystem_is_known_by_its_files(files, part, suite):
    parts, suites = detect(files)
    assert parts == [part] and suites[0].startswith(suite)


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'},
        {"package.json": "not JSON"},
        {"pyproject.toml": "not = = TOML"},
        {"go.mod": "", "main.go": ""},
        {"Makefile": "test := 1\npretest:\n"},
    ],
)
def test_a_project_without_tests_has_no_suite(files):
    assert detect(files)[1] == []


def test_a_mixed_repository_has_one_part_for_each_project():
    files = {"pyproject.toml": PYPROJECT, "uv.lock": "", **PYTESTS}
    files |= {"my web/package.json": PACKAGE, "my web/pnpm-lock.yaml": ""}
    files |= {"my web/packages/ui/package.json": PACKAGE, "plugins/a/pyproject.toml": ""}
    files |= {"docs/requirements.txt": "", "examples/a/go.mod": "", "tests/data/package.json": ""}
    parts, (suite,) = detect(files)
    assert parts == ["uv", "pnpm in my web"]
    assert suite.replace('"', "'") == "uv run python -m pytest && (cd 'my web' && pnpm test)"


def test_a_makefiles_test_comes_before_the_usual_command():
    files = {"Makefile": "test:\n", "go.mod": "", "a_test.go": ""}
    assert detect(files)[1] == ["make test", "go test ./..."]


def test_an_environment_alone_makes_a_python_project():
    assert detect({"a.py": ""}) == ([], [])
    assert detect({"a.py": ""}, installed=set())[0] == ["pip"]
    assert detect({"api/setup.py": ""}, installed=set())[0] == ["pip in api"]


def test_uv_installs_the_test_extras_and_what_the_user_has_installed():
    extras = '[project.optional-dependencies]\ntest = ["pytest"]\ndb = ["psycopg"]\ngpu = ["torch"]'
    source = source_of({"pyproject.toml": PYPROJECT + extras, "uv.lock": ""}, {"psycopg", "shop"})
    (part,) = find_parts(source)
    assert part.setup == ["uv sync --extra test --extra db --compile-bytecode"]
    assert dependencies_of(source, [part]) == ["flask", "psycopg", "pytest"]
