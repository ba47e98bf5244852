import pytest

from awayrun.night.checks import holds_expected
from awayrun.night.verdict import outside_scope
from awayrun.project.flags import weakened_tests
from awayrun.text.characters import some_of

PATHS = ["src/a.py", "src/deep/b.py", "srcs/c.py", "README.md", "app/[id].ts"]


@pytest.mark.parametrize(
    ("scope", "inside"),
    [
        ([], PATHS),
        (["."], PATHS),
        (["./src/"], PATHS[:2]),
        (["src/**/*.py"], PATHS[:2]),
        (["*.md", "app/[id].ts"], PATHS[3:]),
        (["readme.md"], []),
    ],
)
def test_a_path_is_in_scope_by_folder_or_glob(scope, inside):
    assert outside_scope(PATHS, scope) == [path for path in PATHS if path not in inside]


@pytest.mark.parametrize(
    ("output", "expect", "holds"),
    [
        ("9 passed in 1s", "9 passed", True),
        ("19 passed", "9 passed", False),
        ("19 passed\n9 passed", "9 passed", True),
        ("ran 10", "ran 1", False),
        ("1ok2", "ok", True),
        ("", "ok", False),
        # Only a digit beside a digit spoils a count.
        ("a 9 passed", "9 passed", True),
        ("ran 1 2", "ran 1", True),
        ("1a9", "a9", True),
        ("9a1", "9a", True),
        ("119", "19", False),
        ("ran 1\nran 10", "ran 1", True),
        ("ran 10, ran 1, ran 11", "ran 1", True),
    ],
)
def test_expected_text_must_be_in_the_output(output, expect, holds):
    assert holds_expected(output, expect) is holds


@pytest.mark.parametrize(
    ("diff", "flags"),
    [
        ("-def test_a():\n-def test_b():\n+def test_c():", ["removes 1 test(s)"]),
        ("-def test_old():\n+def test_new():\n def test_kept():", []),
        ("+@pytest.mark.skip\n+  it.skip('x')\n+#[ignore]", ["skips 3 test(s)"]),
        ("-@pytest.mark.skip", []),
    ],
)
def test_weakened_tests_are_flagged(diff, flags):
    assert weakened_tests(diff) == flags


def test_a_long_list_is_cut():
    assert (some_of("abcde"), some_of("abcdef")) == ("a, b, c, d, e", "a, b, c, d, e and 1 more")
