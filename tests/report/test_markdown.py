"""The report that the watchdog writes."""

import pytest
from ruamel.yaml import YAML

from awayrun.report.morning import Morning, markdown_of
from awaysim.memory.runner import record_of, story_of
from support.markdown import PARSER, inline
from support.programs import modules_loaded_by
from support.stories import glimpses, hostile_world, rough_world, world_of

SECTIONS = [
    "Bottom line",
    "What changed",
    "Blocked and unfinished",
    "Found but not fixed",
    "Decisions I made for you",
    "Proposed, not done",
    "Numbers",
    "Machine state",
]


def report_of(world):
    return record_of(world).report


def tokens_of(report):
    return PARSER.parse(report.split("---\n", 2)[2])


def headings(report, tag):
    tokens = tokens_of(report)
    opened = (
        at for at, token in enumerate(tokens) if (token.type, token.tag) == ("heading_open", tag)
    )
    return [tokens[at + 1].content for at in opened]


def test_front_matter_title_and_sections():
    report = report_of(rough_world())
    matter = YAML(typ="safe").load(report.split("---\n")[1])
    assert list(matter) == ["run", "repo", "report_for", "generated"]
    assert (matter["run"], str(matter["report_for"])) == ("away/2027-01-04", "2027-01-05")
    assert headings(report, "h1") == ["Morning report — away run 2027-01-04"]
    assert headings(report, "h2") == SECTIONS


@pytest.mark.parametrize(
    "words",
    [
        "Note: waits for Q-04, which is blocked",
        "Denied: `Bash: docker compose up`",
        "(estimated)",
        "src/dates.py:2: FORMAT ignores time zones",
        "(to undo: change RETRY_SECONDS in upload.py)",
        "Run the login tests on SQLite",
        "Next row: Keep time zones in parse()",
        "`git show refs/away/2027-01-04/Q-10-iter-",
        "grep: Q-10.txt: No such file or directory\n    ```",
        "| Tests passed | 2 | 2 |",
        "Waits: limit 2 h",
        "revived at 04:34; 1 run of claude crashed",
        "(peak 100%)",
        "Permissions: sandbox",
    ],
)
def test_a_rough_night_is_told_in_full(words):
    assert words in report_of(rough_world())


@pytest.mark.parametrize(
    ("night", "reason"),
    [
        ("", "queue empty"),
        ("settings: {STOP_AT: 1h}\nclaude: {Q-01: {takes: 2h}}", "hard stop"),
        ("settings: {STOP_AT: 35m}", "inside the 30-minute close-out reserve"),
        ("events: [{do: stop_now, at: +5m}]", "STOP file"),
        ("claude: {work: {ends: error, times: always}}", "5 failed iterations"),
        ("claude: {work: {work: none, times: always}}", "no progress"),
        ("claude: {Q-01: {ends: limit, lasts: 2d, window: seven_day}}", ""),
        ("claude: {work: {ends: usage_error, times: always}}", "the set-up is wrong"),
        ("settings: {NIGHT_CAP_USD: 1.5}", "night cap reached"),
        ("events: [{do: delete_worktree, at: +5m}]", "refusing"),
        ("events: [{do: reboot, at: +5m, lasts: 12h}]", "hard stop"),
    ],
)
def test_every_ending_leads_with_its_reason_in_bold(night, reason):
    world = world_of(f"queue: 3\n{night}")
    report, closing = report_of(world), story_of(world).state.closing
    words = [
        token.content or token.type
        for token in inline(tokens_of(report))
        if token.content or token.tag
    ]
    assert words[2:5] == ["The night ended: ", "strong_open", closing]
    assert closing.startswith(reason)
    assert headings(report, "h2") == SECTIONS


def test_in_mid_night_it_neither_ends_the_night_nor_offers_a_merge():
    (report,) = glimpses("queue: 3", [15], lambda seen: markdown_of(seen.report))
    assert "The night is **still running**" in report
    assert "Rows: 1 verified, 1 in progress, 1 untouched." in report
    assert "away merge" not in report


def test_a_failed_close_out_is_said_and_loses_nothing():
    report = report_of(world_of("queue: 2\nclaude: {closeout: error}"))
    assert "The close-out failed (" in report
    assert "### Verified (2)" in report
    assert "The close-out's summary" not in report


def test_outside_text_adds_no_markup():
    report = report_of(hostile_world())
    tokens = tokens_of(report)
    kinds = {token.type for token in (*tokens, *inline(tokens))}
    assert not kinds & {"link_open", "image", "html_inline", "html_block", "hr", "fence"}
    assert headings(report, "h2") == SECTIONS
    assert sum(token.type == "table_open" for token in tokens) == 1
    assert report.replace("\n", "").isprintable()
    assert "alert(1)" in report


def morning_of(world):
    return Morning(story_of(world).state, world.queue.parse().rows, world.wall_time, world.zone)


def test_the_notification_is_short_and_says_who_is_needed():
    title, body = morning_of(rough_world()).notification()
    assert title == "awayrun: the night is over, and needs you"
    assert body.splitlines()[1].startswith("6 verified, 1 unverified, 1 no-op, 2 blocked")
    assert "Q-04 question: Two customers" in body
    assert morning_of(world_of("queue: 1")).notification()[0] == "awayrun: the night is over"


def test_the_close_out_gets_one_line_for_each_row_and_finding():
    lines = morning_of(hostile_world()).facts().splitlines()
    assert [line.partition(":")[0] for line in lines] == [
        "The night ended",
        "- Q-01 verified",
        "- Q-02 blocked",
        "- found",
        "Suite",
    ]


def test_the_watchdog_and_the_status_load_nothing_heavy():
    loaded = modules_loaded_by("import awayrun.report.morning, awayrun.commands.status")
    assert not {"rich", "jinja2", "psutil", "dataclasses"} & loaded


@pytest.mark.parametrize("command", ["status", "explain"])
def test_reading_a_quick_commands_options_loads_no_archivers_or_hashes(command):
    loaded = modules_loaded_by(
        f"import awayrun.commands.{command} as command;"
        "command.run = command.run_status = lambda args: 0;"
        f"from awayrun.commands.main import main; main([{command!r}])"
    )
    assert "argparse" in loaded
    assert not {"shutil", "hashlib"} & loaded
