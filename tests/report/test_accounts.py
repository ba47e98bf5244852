"""What the views say of each engine and its account, and the forecast."""

import pytest

from awayrun.commands.history import model_lines
from awayrun.history import summary_of
from awayrun.report.morning import markdown_of
from awayrun.report.page import report_page
from awayrun.report.status import status_lines, status_record
from awayrun.report.terminal import draw
from awayrun.report.timeline import timeline_of
from awaysim.memory.runner import story_of
from support.stories import glimpses, world_of

HANDED_OVER = """
settings: {ENGINES: "claude,codex"}
account: {plan: {five_hour: 3}}
codex_account: {plan: {five_hour: 30}}
queue: [{}, {agent: stream-worker}]
claude: {Q-01: {costs: 6, takes: 25m}}
"""


def test_status_shows_each_account():
    ((text, record),) = glimpses(
        HANDED_OVER, [22], lambda seen: ("\n".join(status_lines(seen, 80)), status_record(seen))
    )
    assert "Q-01 working on codex" in text
    assert "claude: open (usage limit) until 04:00" in text and "codex: closed" in text
    assert "claude: 5-hour 100%" in text and "of at most 25%; 10% is kept" in text
    claude, codex = record["accounts"].values()
    assert (claude["holds"][0]["kind"], claude["tokens"]) == ("limit", None)
    assert (codex["holds"], codex["spend_usd"]) == ([], None)
    assert (
        codex["utilization"]["five_hour"]["used"] < 1 == record["utilization"]["five_hour"]["used"]
    )


def test_the_report_says_which_engine_did_what():
    report = story_of(world_of(HANDED_OVER))
    for page in (markdown_of(report), report_page(report)):
        assert "worked by claude, then codex" in page and "reviewed by codex" in page
        assert " tokens" in page and "codex: 5-hour" in page
    lines = [line.plain for line in draw([timeline_of(report.state, report.zone)], 80, True)]
    names = [line.split()[0] for line in lines if line[0] != " "]
    assert names[1:7] == ["claude", "5-hour", "weekly", "codex", "5-hour", "weekly"]
    assert max(map(len, lines)) <= 80


def test_codex_alone_is_given_no_price():
    report = story_of(
        world_of("settings: {ENGINES: codex}\nqueue: 2\nclaude: {Q-02: {work: partial}}")
    )
    markdown = markdown_of(report)
    assert "codex resume " in markdown and "$" not in markdown
    assert "$0" not in report_page(report)
    assert "tokens a kept row" in "".join(model_lines([summary_of(report, ())]))


def test_history_charges_a_row_with_all_its_models():
    world = world_of(
        """
        settings: {MODELS: "sonnet,opus"}
        queue: 3
        claude: {Q-02: [{work: partial, costs: 2}, {costs: 5}], work: {costs: 1, times: always}}
        """
    )
    assert list(model_lines([summary_of(story_of(world), ())])) == [
        "  sonnet             2 of 2 kept, $1.00 a kept row",
        "  sonnet, then opus  1 of 1 kept, $7.00 a kept row",
    ]


@pytest.mark.parametrize(
    "night",
    [
        "queue: 12",
        "queue: 60\nsettings: {STOP_AT: 3h}",
        "queue: 60\naccount: {plan: {five_hour: 12, seven_day: 200}}",
        "queue: 60\naccount: {plan: {five_hour: 100, seven_day: 100}}",
        "queue: 60\nsettings: {WINDOW_CAP_USD: 10, LANES: 2}",
    ],
)
def test_the_forecast_comes_true(night):
    night += "\nclaude: {work: {takes: 15m, costs: 2, times: always}}"
    early, later = glimpses(night, [5, 50], status_record)
    assert early["forecast"] is None
    truth = story_of(world_of(night)).count("verified")
    assert later["counts"]["verified"] + later["forecast"]["rows"] == pytest.approx(truth, 0.1, 2)


def test_rows_that_wait_for_each_other_are_forecast_in_one_lane():
    rows = ", ".join(f"{{after: Q-{number:02d}}}" for number in range(1, 30))
    night = f"settings: {{STOP_AT: 3h}}\nqueue: [{{}}, {rows}]"
    night += "\nclaude: {work: {takes: 15m, times: always}}"
    (record,) = glimpses(night, [50], status_record)
    assert 6 <= record["forecast"]["rows"] <= 8


def test_the_forecast_waits_for_a_limit_to_reset():
    night = "queue: 3\nclaude: {Q-02: {ends: limit, takes: 10m, lasts: 2h}}"
    (record,) = glimpses(night, [30], status_record)
    assert 0 < record["forecast"]["until"] - record["wait"]["until"] < 1800
