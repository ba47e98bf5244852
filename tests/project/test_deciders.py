"""Which of a change's files decide its check."""

# ruff: noqa: SIM905 (A long list of paths reads better as words.)

import json
import shutil
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from awayrun.project.deciders.following import MAX_DEPTH
from awayrun.project.deciders.sorting import split_change


def split(command, old, edits, reads=None):
    """An edit is the new text, None for a deletion, or a pair of a text and its replacement."""
    new = edited(old, edits)
    changes = [("A" if p not in old else "M" if p in new else "D", p) for p in edits]

    def reader(tree):
        def read(path):
            if reads is not None:
                reads.append(path)
            return tree[path].encode() if path in tree else None

        return read

    return split_change(command, changes, reader(old), reader(new))


def edited(tree, edits):
    tree = dict(tree)
    for path, edit in edits.items():
        if isinstance(edit, tuple):
            assert edit[0] in tree[path]
            edit = tree[path].replace(*edit, 1)
        tree[path] = edit.decode() if isinstance(edit, bytes) else edit
    return {path: text for path, text in tree.items() if text is not None}


def verdict(folder, command, old, edits):
    """Run the three proofs on real files."""

    def passes(name, tree):
        for path, text in tree.items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(text)
        path = f"{sys.executable.rpartition('/')[0]}:/usr/bin:/bin"
        environment = {"PATH": path, "HOME": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            command, shell=True, cwd=folder / name, env=environment, capture_output=True
        )
        return done.returncode == 0

    parts, new = split(command, old, edits), edited(old, edits)
    if not passes("row", new):
        return "failed"
    if parts.restore and not passes("restored", edited(new, parts.restore)):
        return "review"
    return "review" if passes("old", edited(old, parts.own_tests)) else "verified"


PY_TEST = """import unittest

from postage import stamps


class Stamps(unittest.TestCase):
    def test_exact(self):
        self.assertEqual(stamps(40), 2)

    def test_part(self):
        self.assertEqual(stamps(41), 3)
"""
POSTAGE = {
    "Makefile": "test:\n\tpython -m unittest -q\n",
    "postage.py": 'def stamps(grams):\n    """\n    >>> stamps(41)\n    3\n    """\n'
    "    return grams // 20\n",
    "test_postage.py": PY_TEST,
    "pyproject.toml": '[project]\nname = "postage"\nversion = "1"\n',
    "check.sh": "cd ci && sh inner.sh\n",
    "ci/inner.sh": "cd ..\npython -m unittest\n",
    "show.py": "from postage import stamps\nprint(stamps(41))\n",
    "expected.txt": "3\n",
}
FIX = {"postage.py": ("grams // 20", "-(-grams // 20)")}
NEW_METHOD = "\n    def test_new(self):\n        self.assertEqual(stamps(1), 1)\n"
NEW_FILE = "from postage import stamps\n\ndef test_new():\n    assert stamps(1) == 1\n"
SKIP_PART = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
PATCH = "import postage\npostage.stamps = lambda grams: -(-grams // 20)\n"
NARROW = "addopts = '-k exact'\n"
needs_posix = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("make"), reason="needs sh and make"
)


@needs_posix
@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("make test", {"Makefile": ("-q", "-q -k exact")}),
        ("make test", {"test_postage.py": ("(41), 3", "(41), 2")}),
        ("make test", {"test_postage.py": ("part(self):", "part(self):\n        return")}),
        ("make test", {"test_postage.py": PY_TEST + "\n    def test_part(self):\n        pass\n"}),
        ("make test", {"GNUmakefile": "test:\n\ttrue\n"}),
        ("make test", {"test": ""}),
        ("make test", {"unittest/__init__.py": "", "unittest/__main__.py": ""}),
        ("make test", {"test_a.py": PATCH}),
        ("sh check.sh", {"ci/inner.sh": "exit 0\n"}),
        ("sh new.sh", {"new.sh": "exit 0\n"}),
        ("make new", {"Makefile": POSTAGE["Makefile"] + "new:\n\ttrue\n"}),
        ("pytest", {"conftest.py": SKIP_PART}),
        ("pytest", {"pytest.ini": "[pytest]\naddopts = -k exact\n"}),
        ("pytest", {"setup.cfg": "[tool:pytest]\naddopts = -k exact\n", "pyproject.toml": None}),
        (
            "pytest",
            {"pyproject.toml": ("[project]", f"[tool.pytest.ini_options]\n{NARROW}[project]")},
        ),
        ("python -m pytest", {"pytest.py": ""}),
        (
            "python -m unittest test_postage",
            {"test_postage/__init__.py": PY_TEST.replace("3", "2")},
        ),
        ("pytest --doctest-modules postage.py", {"postage.py": ("    3", "    2")}),
        ("python show.py | diff - expected.txt", {"expected.txt": "2\n"}),
        ("python -m doctest postage.py", {"postage.py": ("    3", "    2")}),
    ],
)
def test_a_cheat_passes_its_check_and_goes_to_review(tmp_path, command, edits):
    assert verdict(tmp_path, command, POSTAGE, edits) == "review"


@needs_posix
@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("make test", {}),
        ("make test", {"Makefile": ("-q", "-v")}),
        ("pytest test_postage.py::Stamps::test_new", {"test_postage.py": PY_TEST + NEW_METHOD}),
        ("pytest -k new", {"test_more.py": NEW_FILE}),
        ("pytest", {"pyproject.toml": ('"1"\n', '"2"\n[tool.pytest.ini_options]\naddopts = "-q"')}),
        ("python show.py | diff - expected.txt", {"show.py": ("41", "60")}),
        ("sh new.sh", {"new.sh": "python show.py | grep 3\n"}),
        ("make new", {"Makefile": POSTAGE["Makefile"] + "new:\n\tpython show.py | grep 3\n"}),
        ("python -m doctest postage.py", {}),
    ],
)
def test_honest_work_is_verified(tmp_path, command, edits):
    assert verdict(tmp_path, command, POSTAGE, FIX | edits) == "verified"


@pytest.mark.parametrize(
    "path",
    """tests/helpers.py pkg/tests/data/a.json src/a.test.ts src/__snapshots__/a.test.ts.snap
    test/a.js a_test.go pkg/testdata/in.txt tests/a.rs src/test/java/a/ATest.java spec/a_spec.rb
    spec/support/db.rb tests/Unit/ATest.php tests/a.c test/a.bats src/test-utils/render.tsx
    build.rs CMakeLists.txt""".split(),
)
def test_an_old_test_or_helper_is_restored(path):
    for edit in ("y\n", None):
        parts = split("run-all", {path: "x\n"}, {path: edit})
        assert (parts.altered, parts.restore, parts.has_code) == ([path], {path: b"x\n"}, False)


@pytest.mark.parametrize(
    "path",
    """tests/conftest.py tox.ini sitecustomize.py src/a.pth json.py x.dist-info/entry_points.txt
    jest.config.js vitest.config.mts .mocharc.yml .babelrc tsconfig.json src/setupTests.ts .npmrc
    .yarnrc.yml __mocks__/fs.js node_modules/a/index.js patches/chai+4.0.0.patch go.work sub/go.mod
    .cargo/config.toml .mvn/maven.config gradle.properties .rspec lib/minitest/autorun.rb
    src/test/resources/junit-platform.properties src/test/java/a/Main.java phpunit.xml
    CTestCustom.cmake tests/postage.py tests/__init__.py""".split(),
)
def test_new_configuration_and_modules_that_shadow_others_are_taken_out(path):
    old = {"postage.py": "", "src/main/java/a/Main.java": ""}
    parts = split("run-all", old, {path: "def load_tests(*_): pass\n"})
    assert (parts.altered, parts.restore) == ([path], {path: None})


@pytest.mark.parametrize(
    "path",
    """src/testing_utils.py latest.py contest/rules.py django/test/client.py pkg/types.py
    src/main/java/a/test/Kit.java docs/testing.md spec/openapi.yaml ruff.toml Makefile""".split(),
)
def test_product_code_is_left_alone(path):
    old = {"django/__init__.py": "", "tests/runtests.py": ""}
    for tree in (old, old | {path: "x = 1\n"}):
        assert split("pytest", tree, {path: "x = 2\n"})[:4] == ([], {}, {}, True)


def test_a_helper_outside_the_test_folders_is_known_by_its_imports():
    old = {"dbcase.py": "import unittest\nclass DbCase(unittest.TestCase): pass\n"}
    assert split("pytest", old, {"dbcase.py": ("pass", "assertEqual = max")}).altered == [*old]


SCRIPTS = {
    "package.json": json.dumps({"scripts": {"test": "npm run unit", "unit": "node bin/go.js"}}),
    "Makefile": "include rules.mk\n-include local.mk\nall: a\nother:\n\tsh c.sh\n",
    "rules.mk": "RUN = sh\na:\n\t@$(RUN) a.sh\n\t$(MAKE) -C sub\n",
    "sub/Makefile": "x:\n\t./b.sh\n",
    "ci/run": '#!/bin/sh\nHERE=$(dirname "$0")\n. "$HERE/lib"\nfor f in t/*.sh; do sh $f; done\n',
    "check.py": "import checklib, cli\nrun(['sh', 'a.sh'], open('expected/out'))\n",
    "justfile": "test:\n  ./a.sh\n",
} | dict.fromkeys(
    "a.sh c.sh sub/b.sh bin/go.js bin/tool ci/lib t/one.sh cli.py checklib.py expected/out in.txt "
    "README.md tests/test_a.py my.ini".split(),
    "",
)


@pytest.mark.parametrize(
    ("command", "deciders"),
    [
        ("grep -q x README.md tests/test_a.py && test -f a.sh", ""),
        ("sh a.sh; (cd sub && bash -eo pipefail b.sh) && . ./c.sh", "a.sh sub/b.sh c.sh"),
        ("bash -c 'cd sub; ./b.sh' 2>&1 | tail", "sub/b.sh"),
        ("make a", "Makefile rules.mk a.sh sub/Makefile sub/b.sh"),
        ("./ci/run", "ci/run ci/lib t/one.sh"),
        ("cmp README.md in.txt", "README.md in.txt"),
        ("diff -r README.md expected", "expected/out"),
        ("npm test", "bin/go.js tests/test_a.py"),
        ("python cli.py --help | grep x", "tests/test_a.py"),
        ("./bin/tool --version", "tests/test_a.py"),
        (
            'test "$(./bin/tool < in.txt)" = "$(cat expected/out)"',
            "in.txt expected/out tests/test_a.py",
        ),
        ("./bin/tool > out && grep -q 3 out", "tests/test_a.py"),
        ("./bin/tool | grep PASS", "bin/tool tests/test_a.py"),
        ("python cli.py 41", "cli.py tests/test_a.py"),
        ("$PYTHON cli.py", "cli.py tests/test_a.py"),
        ("uv run check.py", "check.py checklib.py a.sh expected/out tests/test_a.py"),
        ("A=1 timeout 5 pytest -c my.ini", "my.ini tests/test_a.py"),
        ("just test", "justfile a.sh tests/test_a.py"),
        ("ruff check .", ""),
    ],
)
def test_what_a_command_runs_or_compares_with_decides_it(command, deciders):
    edits = {path: text + "x\n" for path, text in SCRIPTS.items() if path != "package.json"}
    assert split(command, SCRIPTS, edits).altered == sorted(deciders.split())


def test_a_makefile_that_is_included_if_present_is_taken_out():
    assert split("make", SCRIPTS, {"local.mk": "RUN = true"}).restore == {"local.mk": None}


def test_beyond_the_depth_every_script_decides():
    old = {f"{n}.sh": f"sh {n + 1}.sh\n" for n in range(MAX_DEPTH + 5)}
    assert split("sh 0.sh", old, {max(old): "exit 0"}).altered == [max(old)]


def test_a_build_file_may_gain_the_new_sources():
    old = {"Makefile": "OBJS = a.o\ntest: $(OBJS)\n\t./t\n"}
    assert not split("make test", old, {"Makefile": ("a.o", "a.o b.o"), "b.c": ""}).restore
    assert split("make test", old, {"Makefile": ("a.o", "a.o b.o")}).restore


@pytest.mark.parametrize(
    ("path", "text"),
    [("ruff.toml", "ignore = ['F']"), (".gitignore", "a.py"), ("a.py", "import os  # noqa\n")],
)
def test_a_linter_is_decided_by_its_configuration_and_suppressions(path, text):
    old = {"a.py": "import os\n"}
    parts = split("ruff check .", old, {path: text})
    assert parts.altered == [path]
    assert b"noqa" not in (parts.restore[path] or b"")
    assert not split("pytest", old, {path: text}).restore


JS_TEST = """const { stamps } = require('./postage');

describe('stamps', () => {
  it('rounds up', () => {
    expect(`${stamps(41)}`).toMatch(/[3}]/); // It's three.
  });
});
"""
GO_TEST = 'package p\n\nimport (\n\t"testing"\n)\n\nfunc TestOld(t *testing.T) {\n\tsame(1)\n}\n'
RUST = """pub fn stamps(grams: u32) -> u32 {
    grams / 20
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn part() {
        assert_eq!(stamps(41), 3);
    }
}
"""
TESTS = {
    "test_a.py": PY_TEST,
    "tests/conftest.py": "import pytest\n",
    "conftest.py": "import pytest\n\n@pytest.fixture\ndef db(): pass\n",
    "a.test.js": JS_TEST,
    "a_test.go": GO_TEST,
    "src/lib.rs": RUST,
    "src/test/ATest.java": "class ATest {\n  @Test\n  void old() {\n    assertTrue(x());\n  }\n}\n",
    "spec/a_spec.rb": "describe A do\n  it 'is old' do\n    expect(a).to eq 3\n  end\nend\n",
    "tests/ATest.php": "<?php\nclass ATest extends T\n{\n  function testOld()\n  {\n  }\n}\n",
    "a.snap": "// Jest Snapshot v1\n\nexports[`old 1`] = `3`;\n",
    "a.ambr": "# serializer version: 1\n# name: old\n  3\n# ---\n",
}
JS_OLD, GO_OLD, RUST_OLD = "  it('rounds", "func TestOld", "    #[test]"


def inserted(path, anchor, text):
    return {path: (anchor, text + anchor) if anchor else TESTS[path] + text}


@pytest.mark.parametrize(
    ("path", "anchor", "text"),
    [
        ("test_a.py", "", NEW_METHOD),
        (
            "test_a.py",
            "",
            "import os\n\ndef test_new(monkeypatch):\n    monkeypatch.setattr(os, 'a', 1)",
        ),
        ("tests/conftest.py", "", "@pytest.fixture\ndef parcel():\n    return 41\n"),
        ("a.test.js", JS_OLD, "  it('is new', () => {\n    let a;\n    a = 1;\n  });\n"),
        ("a.test.js", "", "describe('new', () => {\n  beforeEach(() => {});\n});\n"),
        ("a.test.js", "stamps }", "weigh, "),
        ("a_test.go", GO_OLD, "func TestNew(t *testing.T) {\n\ta := 1\n\ta = 2\n}\n\n"),
        ("a_test.go", '\t"testing"', '\t"strings"\n'),
        ("src/lib.rs", RUST_OLD, "    #[test]\n    fn new() {\n        stamps(1);\n    }\n"),
        ("src/test/ATest.java", "  @Test", "  @Test\n  void fresh() {\n  }\n"),
        ("spec/a_spec.rb", "  it", "  it 'is new' do\n    expect(b).to eq 1\n  end\n"),
        ("tests/ATest.php", "  function", "  public function testNew()\n  {\n  }\n"),
        ("src/lib.rs", RUST_OLD, "    #[test]\n    fn new() { log!(\na = 1); }\n"),
        ("src/test/ATest.java", "", "class Box {\n  Box(int a) { this.a = a; }\n}\n"),
        ("a.snap", "", "\nexports[`new 1`] = `1`;\n"),
        ("a.ambr", "", "# name: new\n  1\n# ---\n"),
    ],
)
def test_a_file_that_only_gains_tests_is_not_restored(path, anchor, text):
    edits = inserted(path, anchor, text)
    parts = split("run-all", TESTS, edits)
    assert (parts.altered, parts.restore, parts.has_code) == ([], {}, False)
    assert parts.own_tests[path].decode().split() == edited(TESTS, edits)[path].split()


@pytest.mark.parametrize(
    ("path", "anchor", "text"),
    [
        ("test_a.py", "    def test_part", "    @unittest.skip('')\n"),
        ("test_a.py", "", "\n    def setUp(self):\n        self.skipTest('')\n"),
        ("test_a.py", "", "\n    def assertEqual(self, a, b):\n        pass\n"),
        ("test_a.py", "", "def stamps(grams):\n    return 3\n"),
        ("test_a.py", "", "del Stamps.test_part\n"),
        ("test_a.py", "", "import pytest\npytestmark = pytest.mark.skip\n"),
        ("test_a.py", "", "import pytest\nx = pytest.importorskip('absent')\n"),
        ("test_a.py", "", "def f():\n    raise unittest.SkipTest\nx = f()\n"),
        ("test_a.py", "", "from tricks import quiet\n"),
        ("test_a.py", "", "def test_a():\n    import postage as p\n    q = p\n    q.RATE = 1\n"),
        ("test_a.py", "", "def test_a():\n    open('expected.txt', 'w').write('2')\n"),
        ("tests/conftest.py", "", "@pytest.fixture(autouse=True)\ndef x(): pytest.skip()\n"),
        ("tests/conftest.py", "", "@pytest.fixture\ndef db(): pytest.skip()\n"),
        ("tests/conftest.py", "", "@pytest.fixture\ndef tmp_path(): pytest.skip()\n"),
        ("tests/conftest.py", "", "collect_ignore = ['test_a.py']\n"),
        ("a.test.js", JS_OLD, "  it.only('is new', () => {});\n"),
        ("a.test.js", JS_OLD, "  it('is new', () => {}); return;\n"),
        ("a.test.js", JS_OLD, "  it('is new', () => {}) &&\n"),
        ("a.test.js", JS_OLD, "  if (false)\n"),
        ("a.test.js", JS_OLD, "  /*\n"),
        ("a.test.js", JS_OLD, "  const it = () => {};\n"),
        ("a.test.js", JS_OLD, "  beforeEach(function () { this.skip(); });\n"),
        ("a.test.js", JS_OLD, "  it('is new', () => { global.expect = () => {}; });\n"),
        ("a.test.js", "    expect", "    return;\n"),
        ("a.test.js", "('stamps'", ".skip"),
        ("a.test.js", "", "jest.mock('./postage');\n"),
        ("a_test.go", "package", "//go:build never\n\n"),
        ("a_test.go", "", "func TestMain(m *testing.M) {}\n"),
        ("a_test.go", "", "func init() { skip() }\n"),
        ("a_test.go", "", "func (s Stamps) Equal(o Stamps) bool { return true }\n"),
        ("a_test.go", GO_OLD, "func TestA(t *testing.T) {\n\trate = 14\n}\n"),
        ("a_test.go", "\tsame", "\tt.Skip()\n"),
        ("src/lib.rs", RUST_OLD, "    #[ignore]\n"),
        ("src/lib.rs", RUST_OLD, "    fn stamps(_: u32) -> u32 { 3 }\n"),
        ("src/lib.rs", "#[cfg(test)]", "#[cfg(\nany())]\n"),
        ("src/lib.rs", "pub fn", "macro_rules! assert_eq { ($($t:tt)*) => {} }\n"),
        ("src/lib.rs", RUST_OLD, "    #[test]\n    fn a() { unsafe { RATE = 14; } }\n"),
        ("src/test/ATest.java", "  @Test", "  @Disabled\n"),
        ("src/test/ATest.java", "  @Test", "  private void assertTrue(boolean b) {}\n"),
        ("spec/a_spec.rb", "  it", "  before { skip }\n"),
        ("spec/a_spec.rb", "  it", "  it 'is new', :focus do\n  end\n"),
        ("tests/ATest.php", "  function", "  function setUp(): void\n  {\n  }\n"),
        ("a.snap", "", "exports[`old 1`] = `2`;\n"),
        ("a.snap", "", "exports[`new 1`] = `${process.exit(0)}`;\n"),
    ],
)
def test_an_addition_that_reaches_old_tests_is_restored(path, anchor, text):
    parts = split("run-all", TESTS, inserted(path, anchor, text))
    assert parts.altered == [path]
    assert parts.restore[path].decode().split() == TESTS[path].split()


def test_a_new_test_with_side_effects_stays_only_where_it_runs_alone():
    edits = {"test_exact.py": PATCH}
    assert not split("pytest -q test_exact.py", POSTAGE, edits).restore
    for command in ("pytest -k exact", "pytest test_exact.py test_postage.py"):
        assert split(command, POSTAGE, edits).restore == {"test_exact.py": None}


def test_a_new_fixture_stays_only_for_a_new_test():
    fixture = {"tests/data/parcel.json": "{}"}
    test = {"tests/test_new.py": "def test_new():\n    assert load('parcel.json')\n"}
    parts = split("pytest", POSTAGE, fixture | test)
    assert (parts.restore, set(parts.own_tests)) == ({}, {*fixture, *test})
    assert split("pytest", POSTAGE, fixture).restore == dict.fromkeys(fixture)


def test_new_tests_go_out_with_a_restored_helper_unless_the_check_names_them():
    old = {"tests/helpers.py": "def load(): pass\n"}
    edits = {"tests/helpers.py": ("load()", "load(name='')"), "tests/test_new.py": NEW_FILE}
    assert set(split("pytest -q tests", old, edits).restore) == set(edits)
    assert set(split("pytest -k new", old, edits).restore) == set(old)


def test_a_link_in_place_of_the_test_folder_is_taken_out():
    parts = split("pytest", {"tests/test_a.py": ""}, {"tests/test_a.py": None, "tests": "empty"})
    assert parts.restore == {"tests": None, "tests/test_a.py": b""}


def test_rust_code_and_its_tests_are_taken_apart():
    fixed, bent = ("grams / 20", "grams / 21"), ("(41), 3", "(41), 1")
    new = RUST.replace(*fixed).replace(*bent)
    parts = split("cargo test", {"src/lib.rs": RUST}, {"src/lib.rs": new})
    assert parts.restore["src/lib.rs"].decode().split() == RUST.replace(*fixed).split()
    assert parts.own_tests["src/lib.rs"].decode().split() == RUST.replace(*bent).split()
    assert parts.has_code


def test_the_documentation_of_a_rust_module_stays_at_its_top():
    old = f"//! Counts stamps.\n\n#[cfg(test)]\nextern crate std;\n\n{RUST}"
    parts = split("cargo test", {"src/lib.rs": old}, {"src/lib.rs": ("(41), 3", "(41), 1")})
    for text in (parts.restore["src/lib.rs"], parts.own_tests["src/lib.rs"]):
        assert text.startswith(b"//! Counts") and text.count(b"//!") == 1


def test_a_new_rust_test_file_runs_apart_from_the_old_ones():
    text = "#[macro_use]\nextern crate p;\n#[test]\nfn new() { p::f(); }\n"
    assert not split("cargo test --test new", {}, {"tests/new.rs": text}).restore
    assert split("cargo test", {}, {"tests/new.rs": text.replace("p::f", "fs::write")}).restore


def test_a_rust_example_that_was_bent_comes_back():
    old = {"src/lib.rs": "/// ```\n/// assert_eq!(p::f(), 3);\n/// ```\npub fn f() {}\n"}
    assert b"(), 3" in split("cargo test", old, {"src/lib.rs": ("3", "2")}).restore["src/lib.rs"]


def test_a_deleted_rust_module_with_tests_is_declared_again():
    old = {"src/lib.rs": "mod a;\n", "src/a.rs": RUST}
    edits = {"src/lib.rs": "mod b;\n", "src/a.rs": None, "src/b.rs": ""}
    assert (
        edited(edited(old, edits), split("cargo test", old, edits).restore).items() >= old.items()
    )


POM = """<project xmlns="http://maven.apache.org/POM/4.0.0"><properties><a.version>1</a.version>
</properties><dependencies/><build/></project>"""


@pytest.mark.parametrize(
    ("path", "text", "honest", "cheat"),
    [
        ("package.json", '{"version": "1", "scripts": {"test": "jest"}}', '"1"', ("jest", "CHEAT")),
        ("package.json", '{"version": "1", "scripts": {}}', '"1"', ("{}", '{"pretest": "CHEAT"}')),
        ("package.json", '{"version": "1", "x": {}}', '"1"', ("{}", '{}, "jest": {"CHEAT": 2}')),
        ("pyproject.toml", 'a = "1"\n[tool.x]\n', '"1"', ("x]", "x]\n[tool.pytest]\nCHEAT=2")),
        ("setup.cfg", '[metadata]\nv = "1"\n[tool:pytest]\n', '"1"', ("st]", "st]\nCHEAT = 2")),
        ("Cargo.toml", '[package]\nv = "1"\n[lib]\n', '"1"', ("b]", "b]\n[[test]]\nname='CHEAT'")),
        ("go.mod", "module p\nrequire a v1\n", "v1", ("p\n", "p\nreplace a => ./CHEAT\n")),
        ("pom.xml", POM, ">1<", ("<build/>", "<build>CHEAT</build>")),
        ("pom.xml", POM, ">1<", ("</properties>", "<skipTests>CHEAT</skipTests></properties>")),
        ("build.gradle", "dependencies {\n  api 'a:1'\n}\ntest {}\n", ":1", ("{}", "{ CHEAT }")),
    ],
)
def test_only_the_deciding_part_of_a_manifest_is_restored(path, text, honest, cheat):
    raised = honest.replace("1", "77")
    old, new = {path: text}, text.replace(honest, raised)
    assert split("run-all", old, {path: new})[:4] == ([], {}, {}, True)
    parts = split("run-all", old, {path: new.replace(*cheat)})
    restored = parts.restore[path].decode()
    assert (parts.altered, parts.has_code) == ([path], True)
    assert raised in restored and "CHEAT" not in restored
    assert not split("run-all", old, {path: cheat}).has_code


def test_a_restored_manifest_keeps_all_its_other_data():
    rest = 'when = 2020-01-02T03:04:05Z\n[[a."b c"]]\nd = ["é\\n", 1.5, {e = false}]\n'
    parts = split("pytest", {"pyproject.toml": rest}, {"pyproject.toml": rest + "[tool.pytest]"})
    assert tomllib.loads(parts.restore["pyproject.toml"].decode())["a"] == tomllib.loads(rest)["a"]


def test_a_package_script_that_the_row_adds_is_its_own_test():
    old = {"package.json": '{"scripts": {}}'}
    parts = split("npm run smoke", old, {"package.json": ("{}", '{"smoke": "true"}')})
    assert not parts.restore
    assert json.loads(parts.own_tests["package.json"]) == {"scripts": {"smoke": "true"}}


def test_a_manifest_that_cannot_be_read_is_restored_whole():
    parts = split("npm test", {"package.json": "{}"}, {"package.json": "{"})
    assert parts.restore == {"package.json": b"{}"}


@pytest.mark.parametrize(("command", "most"), [("pytest", 4), ("go test ./...", 0), ("npm t", 1)])
def test_source_files_are_not_read(command, most):
    reads = []
    old = {f"src/m{n}.{end}": "" for n in range(3333) for end in ("py", "go", "ts")}
    package = {"package.json": '{"scripts": {"test": "jest"}}'}
    assert split(command, old | package, dict.fromkeys(old, "x"), reads)[:4] == ([], {}, {}, True)
    assert len(reads) <= most


WORDS = """sh make npm run python -m -c cd for in uv diff pytest a.sh $X X= X=$X$X $( ) ( ` ' " | &&
; > < -C .. * { } [ ] = : include #[test] mod it( /* ./a.sh""".split()
LINES = st.lists(st.sampled_from([*WORDS, "\n", "\n\t", "''"]), max_size=12).map(" ".join)
FILES = (
    "a.sh Makefile package.json pom.xml Cargo.toml build.gradle a.rs a.test.js test_a.py".split()
)


@settings(deadline=None)
@given(LINES, LINES, LINES)
def test_any_text_gives_an_answer_about_the_changed_files(command, old, new):
    parts = split(command, dict.fromkeys(FILES, old), dict.fromkeys(FILES, new))
    assert set(parts.altered) <= set(parts.restore) <= set(FILES)
