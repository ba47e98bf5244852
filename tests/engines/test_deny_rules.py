import pytest

from awayrun.engines.claude.permissions import parse_rules, rules_for_lane
from awayrun.errors import OperatorError


@pytest.mark.parametrize(
    ("rule", "in_lane"),
    [
        ("WebFetch", "WebFetch"),
        ("Bash(git push *)", "Bash(git push *)"),
        ("Bash(/me/app/deploy)", "Bash(/me/app/deploy) | Bash(/lane/deploy)"),
        ("Edit(ledger/**)", "Edit(ledger/**) | Edit(//me/app/ledger/**)"),
        ("Edit(/ledger/**)", "Edit(//lane/ledger/**) | Edit(//me/app/ledger/**)"),
        ("Read(//me/app/.env)", "Read(//me/app/.env) | Read(//lane/.env)"),
        ("Read(~/app/.env)", "Read(~/app/.env) | Read(//lane/.env)"),
        ("Read(~/.ssh/**)", "Read(~/.ssh/**)"),
        ("Read(../other/**)", "Read(//me/other/**)"),
        ("Edit(//me/app/**)", "Edit(//me/app/**)"),
    ],
)
def test_a_rule_means_in_the_lane_what_it_means_in_the_checkout(rule, in_lane):
    assert rules_for_lane([rule], "/me/app", "/lane", "/me") == in_lane.split(" | ")


def test_a_folders_name_is_not_read_as_a_pattern():
    assert rules_for_lane(["Edit(/a)"], "C:/app", "C:/[1]", "C:/")[0] == r"Edit(//c/\[1\]/a)"


def test_only_deny_and_ask_rules_are_taken():
    data = b'{"env": {}, "permissions": {"allow": ["A"], "ask": ["B"], "deny": ["C(x)"]}}'
    assert parse_rules(data, "file") == ("C(x)", "B")
    assert parse_rules(b"\n", "file") == ()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n"permissions": }', "file:2: is not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"permissions": {"deny": "Edit"}}', "permissions.deny must be a list"),
        (b'{"permissions": {"ask": ["Edit(a"]}}', "permissions.ask holds 'Edit.a'"),
    ],
)
def test_a_broken_file_is_an_error(data, message):
    with pytest.raises(OperatorError, match=message):
        parse_rules(data, "file")


def test_arming_refuses_a_broken_file(operator):
    (operator.repo / ".claude").mkdir(exist_ok=True)
    (operator.repo / ".claude/settings.local.json").write_text("{")
    operator.away("add", "write a.txt", "--check", "true")
    shown = operator.away("arm", "--no-register", "--stop-at", "2h", status=1)
    assert "settings.local.json:1: is not valid JSON" in shown
