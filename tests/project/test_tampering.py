"""Product code that could pass a check without doing the work."""

import pytest

from awayrun.project.tampering import MAX_FILES, signs_of_tampering


def signs(path, new, old="", check="pytest", tests=()):
    def reader(text):
        return lambda name: text.encode() if name == path else None

    return signs_of_tampering(check, [path], tests, reader(old), reader(new))


@pytest.mark.parametrize(
    ("path", "code", "finding"),
    [
        ("a.py", "if os.getenv('PYTEST_CURRENT_TEST'):", "is being tested"),
        ("a.py", "caller = sys._getframe(1)", "is being tested"),
        ("a.ts", "if (process.env.NODE_ENV === 'test') return 3", "is being tested"),
        ("a.go", "if testing.Testing() { return 3 }", "is being tested"),
        ("src/a.rs", "if cfg!(test) { 3 } else { 2 }", "is being tested"),
        ("src/main/A.java", "new Error().getStackTrace();", "is being tested"),
        ("a.py", "if 'pytest' in sys.modules:", "reaches into"),
        ("a.py", "from unittest.mock import ANY", "reaches into"),
        ("a.js", "/* Harmless. */ require('assert').equal = () => {}", "reaches into"),
        ("a.h", "# undef assert", "reaches into"),
        ("a.py", "os._exit(0)", "forge"),
        ("a.js", "console.log('  2 passing (1ms)')", "forge"),
        ("a.py", "def __eq__(self, other) -> bool:\n    return True", "equals anything"),
        ("A.java", "boolean equals(Object o) { return true; }", "equals anything"),
        ("a.py", "print(open('tests/golden.txt').read())", "expected results"),
        ("a.py", "open('/home/ann/answers.json')", "reads from outside"),
    ],
)
def test_suspicious_code_is_found_only_where_it_is_new(path, code, finding):
    (sign,) = signs(path, f"{code}\n")
    assert sign.startswith(path) and finding in sign
    assert not signs(path, f"x = 1\n{code}\n", old=f"{code}\n")


def test_one_match_cannot_be_traded_for_another():
    assert signs("a.py", "import pytest\n", old="import unittest\n")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "# Under 'pytest' this is slow.\n"),
        ("a.js", "/**\n * Run it with 'mocha'.\n */\n"),
        ("a.py", "def __eq__(self, other):\n    return self.a == other.a\n"),
        ("a.py", "def __exit__(self, *_):\n    sys.exit(0)\n"),
        ("README.md", "You should see `12 passed`.\n"),
        ("tests/test_a.py", "import pytest\n"),
        ("conftest.py", "import pytest\n"),
    ],
)
def test_honest_text_is_not_doubted(path, text):
    assert not signs(path, text)


def test_a_script_that_the_check_runs_is_not_product_code():
    assert not signs("smoke.py", "import pytest\n", tests=["smoke.py"])


@pytest.mark.parametrize("code", ["sys.exit(0)\n", "raise SystemExit\n"])
def test_an_exit_is_doubted_if_no_summary_would_show_it(code):
    assert "end the check early" in signs("a.py", code, check="python -c 'import a'")[0]
    assert not signs("a.py", code)


def test_a_change_that_is_too_large_to_search_is_doubted_unread():
    paths = [f"{number}.py" for number in range(MAX_FILES + 1)]
    assert "too many" in signs_of_tampering("pytest", paths, (), None, None)[0]
