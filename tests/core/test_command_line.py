"""The allowlist's rules. tests/contract shows that the CLI reads them so."""

import json

import pytest

from awayrun.core.command_line import READ_ONLY_GIT, settings_json


@pytest.mark.parametrize(
    ("check", "rules"),
    [
        ("a 2>&1 | b > out", ["Bash(a 2>&1 | b > out)", "Bash(a)", "Bash(b)"]),
        ("grep 'a|rm x|(b)' f", [r"Bash(grep 'a|rm x|\(b\)' f)"]),
        ("make && python *.py", ["Bash(make)"]),
    ],
)
def test_rules_allow_no_more_than_the_check(check, rules):
    allowed = json.loads(settings_json("allowlist", (), (check,)))["permissions"]["allow"]
    assert allowed == [*READ_ONLY_GIT, *rules]
