"""The docs' tables and diagrams say what the code says."""

import ast
import re
import shlex

import pytest

from awayrun.account.breaker import PROBE_DELAYS_SECONDS
from awayrun.commands.main import AWAY
from awayrun.config.setting_table import SETTINGS
from awayrun.config.settings import Settings
from awayrun.night.state import MOVES
from support.checkout import ROOT, manual_page

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_each_setting_is_listed_with_its_default():
    listed = dict(
        re.findall(r"^\| `([A-Z_]+)` \| (.*?) ?\| .* \|$", manual_page("settings.md"), re.M)
    )
    assert list(listed) == [setting.key for setting in SETTINGS]
    for name, default in Settings._field_defaults.items():
        if default:
            shown = ",".join(default) if isinstance(default, tuple) else default
            assert listed[name.upper()] == f"`{shown}`"


def test_the_row_diagram_is_the_table_of_moves():
    diagram = manual_page("architecture.md").partition("## A row")[2].partition("## The breaker")[0]
    moves = [(old, new, event) for event, table in MOVES.items() for old, new in table.items()]
    assert re.findall(r"(\w+) --> (\w+): (\w+)", diagram) == moves


def test_the_probe_table_is_the_breakers():
    rows = re.findall(
        r"^\| `(\w+)` \|.*\| (\d+) s \| (\d+) s \|$", manual_page("architecture.md"), re.M
    )
    assert {kind: (int(first), int(most)) for kind, first, most in rows} == PROBE_DELAYS_SECONDS


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_troubleshooting_quotes_messages_that_the_code_prints():
    strings = "\n".join(
        node.value
        for path in (ROOT / "reference").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    symptoms = re.findall(r"^\| (.*?) \|", manual_page("troubleshooting.md"), re.M)
    messages = re.findall(r"`(.*?)`", "\n".join(symptoms))
    assert messages
    assert [message for message in messages if message not in strings] == []


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_examples_use_commands_and_options_that_exist():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    scripts = "".join(re.findall(r"```sh\n(.*?)```", manual, re.S))
    examples = re.findall(r"^(?:\w+=\S+ )*away (.*)", scripts, re.M)
    assert examples
    parser = AWAY.whole_parser()
    for example in examples:
        parser.parse_args(shlex.split(example, comments=True))
