import re
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from awayrun.errors import OperatorError
from awaysim.scenario import library
from awaysim.scenario.dump import dump
from awaysim.scenario.forms import read_duration, write_duration
from awaysim.scenario.load import MAX_FILE_BYTES, load, parse
from awaysim.scenario.model import ACTIONS, Account, Event, Expect, Job, Scenario, Step
from awaysim.scenario.schema import schema_text
from support.checkout import manual_page
from support.scenarios import play, scenario_of

BOMB = "x:\n  a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("queu: 1", 2, "unknown key 'queu'; did you mean queue?"),
        ("queue: 1\nclaude:\n  Q-01:\n    - ok\n    - {take: 5m}", 6, "did you mean takes?"),
        ("claude:\n  work:\n    answer:\n      sumary: x", 5, "did you mean summary?"),
        ("expect:\n  rows:\n    Q-01:\n      evidence: {haz: x}", 5, "did you mean has?"),
        ("claude: {work: limt}", 2, "did you mean limit?"),
        ("claude: {work: {takes: 5}}", 2, "like 45s"),
        ("claude: {work: {takes: -5m}}", 2, "negative"),
        ("claude: {work: {costs: nan}}", 2, "not a number"),
        ("queue: 1\nclaude:\n  Q-1: ok", 4, "did you mean Q-01?"),
        ("account:\n  plan: {five_hours: 1}", 3, "did you mean five_hour?"),
        ("queue:\n  - one\n  - check: pytest -q", 4, "cannot run `pytest -q`"),
        ("queue:\n  - one\n  - 'two; check: `make`'", 4, "cannot run `make`"),
        ("queue:\n  - one\n  - agent: wizard", 4, "unknown agent"),
        ("queue:\n  - check: ! grep -q a b", 3, "in quotes"),
        ("queue: '| id |'", 2, "queue_markdown"),
        ("queue: 99999999", 2, "at most"),
        ("settings:\n  LANES: 1\n  BUDGET_US: 3", 4, "did you mean BUDGET_USD?"),
        ("settings:\n  LANES: many", 3, "whole number"),
        ("settings:\n  SCRATCH: /tmp", 3, "set by the simulator"),
        ("settings:\n  SUITE: make", 3, "cannot run"),
        ("zone: Europe/Berlim", 2, "Europe/Berlin"),
        ("start: tonight", 2, "like 2027-01-04 23:00"),
        ("files:\n  ../outside: x", 3, "relative path"),
        ("files: {a: x, a/b: y}", 2, "both a file and a folder"),
        ("events:\n  - {do: kill}", 3, "say when"),
        ("events:\n  - {do: suspend, at: +1h}", 3, "needs `lasts`"),
        ("events:\n  - {do: stop, at: +1h, lasts: 1h}", 3, "stop takes no `lasts`"),
        ("events:\n  - {do: kill, at: '25:00'}", 3, "not a time"),
        ("events:\n  - {do: kill, at: 2020-01-01 00:00}", 3, "before the start"),
        ("events:\n  - {at: +1h}", 3, "`do` is missing"),
        ("queue: 1\nevents:\n  - {do: remove_row, row: Q-1, at: +1h}", 4, "did you mean Q-01?"),
        ("jobs: [{label: a, every: 0}]", 2, "1m or more"),
        ("expect:\n  never: [revive]", 3, "did you mean revived?"),
        ("expect:", 2, "must be a mapping of keys, not empty"),
        ("queue: 1\nqueue: 2", 3, "given twice"),
        ("queue: [", 3, "is not YAML"),
        ("settings:\n\tLANES: 2", 3, "replace the tab"),
        ("queue:\xa01\ngates: none", 3, "replace the no-break space"),
        ("queue: &a [*a]", 2, "alias holds itself"),
        ('files: {a: "\\ud800"}', 2, "surrogate"),
        pytest.param(BOMB, 3, "aliases", id="bomb"),
    ],
)
def test_a_mistake_names_its_line_and_the_mend(text, line, words):
    with pytest.raises(OperatorError) as caught:
        scenario_of(text)
    assert words in caught.value.cause
    assert (caught.value.file, caught.value.line) == ("night.yaml", line)


def test_too_many_values_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr("awaysim.scenario.load.MAX_VALUES", 10)
    with pytest.raises(OperatorError, match="more than 10 values"):
        scenario_of("queue: [" + "a, " * 20 + "never closed")


@pytest.mark.parametrize(
    "data", [b"", b"- a", b"\0\1\2", b"a: " + b"[" * 600, b"#" * (MAX_FILE_BYTES + 1)], ids=len
)
def test_what_is_no_scenario_is_refused(data):
    with pytest.raises(OperatorError, match=r"^night\.yaml"):
        parse(data, "night.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_other_encodings_and_crlf_read_the_same(encoding):
    text = "why: 夜のテストです\r\nfiles:\r\n  a: |\r\n    one\r\n    two\r\n"
    expected = Scenario(why="夜のテストです", files={"a": "one\ntwo\n"})
    assert parse(text.encode(encoding), "night.yaml") == expected


def test_scalars_stay_as_typed_and_anchors_merge():
    scenario = scenario_of("""
        settings: {STOP_AT: 23:00, BUDGET_USD: 1.10}
        gates: on
        queue: [{check: true}]
        claude: {work: &slow {takes: 1h}, review: {<<: *slow, costs: 2}}
    """)
    assert scenario.settings == {"STOP_AT": "23:00", "BUDGET_USD": "1.10"}
    assert (scenario.gates, scenario.queue[0].check) == ("on", "true")
    assert scenario.claude["review"] == (Step(takes=3600, costs=2),)


def test_a_dump_leaves_out_defaults_and_uses_the_short_forms():
    text = "why: a test\nqueue: 2\nclaude: {Q-01: limit}\nevents: [{do: kill, at: +1h30m}]\n"
    assert dump(parse(text.encode(), "night.yaml")) == text


@pytest.mark.parametrize("path", library.find(["basics"]), ids=lambda path: path.stem)
def test_a_dump_loads_as_the_same_scenario(path):
    assert parse(dump(load(path)).encode(), "dump") == load(path)


@settings(max_examples=150)
@given(st.text() | st.text(" \n\t:#-?!&*,[]{}'\"~|>%@`a0") | st.sampled_from(["null", "~", "<<"]))
def test_any_text_survives_a_dump(text):
    step = Step(stdout=text, answer=None, writes={"gone": None}, denied=(text,))
    scenario = Scenario(why=text, files={"a": text}, claude={"work": (step, Step())})
    assert parse(dump(scenario).encode(), "dump") == scenario


@given(st.integers(-(10**10), 10**10))
def test_a_duration_reads_back(milliseconds):
    assert read_duration(write_duration(milliseconds / 1000)) == pytest.approx(milliseconds / 1000)


def test_the_schema_file_is_current():
    shipped = (library.packaged_folder() / "scenario.schema.json").read_text(encoding="utf-8")
    assert shipped == schema_text(), "run: python -m awaysim.scenario.schema > FILE"


def test_the_manual_names_every_key_and_action():
    names = [f.name for part in (Scenario, Step, Account, Job, Event, Expect) for f in fields(part)]
    manual = manual_page("scenarios.md")
    assert [name for name in (*names, *ACTIONS) if f"`{name}`" not in manual] == []


def test_the_manuals_examples_work(capsys):
    manual = manual_page("scenarios.md")
    nights = re.findall(r"```yaml\nwhy: .*?\n(.*?)```", manual, re.S)
    assert [play(night).exit_status for night in nights] == [0, 0, 0]
    exec(re.findall(r"```python\n(.*?)```", manual, re.S)[0], {})
    assert capsys.readouterr().out.startswith("done 1.2")
