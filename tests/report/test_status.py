"""The status and the live screen, at moments of simulated nights."""

import pytest

from awayrun.report.live import Screen
from awayrun.report.status import status_lines, status_record
from awaysim.memory.observer import Observer
from support.stories import big_world, glimpses, hostile_world, status_reader_on, world_of

LIMIT = "queue: 3\nclaude: {Q-02: {ends: limit, takes: 10m, lasts: 2h}}"


def text_of(seen):
    return "\n".join(status_lines(seen))


def screen_of(seen, width=80, height=24, ascii_only=False):
    return Screen(width, height, ascii_only).lines(seen, is_watchdog=True)


def test_one_status_reader_follows_work_and_a_wait():
    working, waiting, resumed = glimpses(LIMIT, [8, 30, 142], status_record)
    assert (working["state"], working["alive"]) == ("working", True)
    assert [(run["row"], run["role"]) for run in working["running"]] == [("Q-01", "work")]
    assert working["running"][0]["activity"]
    assert (waiting["state"], waiting["wait"]["cause"]) == ("waiting", "limit")
    assert waiting["doing"].startswith("Waiting until 01:20, 1 h 50 min from now: usage limit")
    assert waiting["utilization"]["five_hour"]["used"] >= 1
    assert (waiting["counts"]["verified"], waiting["spend_usd"]) == (1, 1.5)
    assert resumed["wait"] is None
    assert resumed["utilization"].get("five_hour", {"used": 0})["used"] < 1


def test_dead_in_mid_night_is_said_with_the_fix():
    night = "queue: 2\nevents: [{do: kill, at: +3m, lasts: 12m}]"
    (unscheduled,) = glimpses(night, [5], text_of)
    assert "Not running: its watchdog was last heard at 23:00" in unscheduled
    assert "No task is scheduled to start it. To go on: away watchdog /" in unscheduled
    assert "working" not in unscheduled
    (scheduled,) = glimpses(night, [5], text_of, lambda: 1799104500)
    assert "Its task next fires at 23:15. To go on now: away watchdog /" in scheduled


def test_armed_but_not_started():
    seen = []

    class Early(Observer):
        def began(self, world):
            seen.append(status_record(status_reader_on(world).status()))

    world_of("queue: 2", Early())
    assert (seen[0]["state"], seen[0]["counts"]["untouched"]) == ("armed", 2)
    assert "To start: away watchdog /" in seen[0]["fix"]


def test_a_night_that_is_over_gives_its_report():
    world = world_of("queue: 1")
    record = status_record(status_reader_on(world).status())
    assert (record["state"], record["report"]) == ("over", world.places.report)
    assert (record["fix"], record["stop_requested"]) == (None, None)


def test_a_line_that_is_half_written_is_read_once_it_is_whole():
    world = world_of("queue: 1")
    status_reader, journal = status_reader_on(world), world.places.journal
    whole = status_reader.files.read(journal)
    cut = whole.index(b'"night_ended"')
    status_reader.files.write(journal, whole[:cut])
    assert status_reader.status().state == "dead"
    status_reader.files.append(journal, whole[cut:])
    assert status_reader.status().state == "over"


def test_the_screen_shows_each_stop_that_is_asked_for():
    night = """
        queue: 2
        claude: {Q-01: {ignores: [interrupt, terminate]}}
        events: [{do: stop, at: +2m}, {do: stop_now, at: +4m}]
    """
    before, first, second = glimpses(
        night, [1, 3, 4.02], lambda seen: "\n".join(line.plain for line in screen_of(seen))
    )
    assert "Stopping" not in before
    assert "Stopping: what is running may finish" in first
    assert "Ctrl-C again" in first
    assert "Stopping now" in second


@pytest.mark.parametrize(("width", "height"), [(80, 24), (40, 12), (200, 60), (10, 3)])
def test_the_screen_fits_with_500_rows(width, height):
    lines = screen_of(status_reader_on(big_world()).status(), width, height)
    assert height - 2 <= len(lines) <= height
    assert max(line.cell_len for line in lines) <= width


def test_a_long_queue_shows_what_runs_among_what_ended_and_comes():
    rows = ", ".join(["請求書の日付を和暦でも表示する" * 4] * 60)
    (lines,) = glimpses(f"queue: [{rows}]\nsettings: {{LANES: 1}}", [205], screen_of)
    shown = [line.plain.split()[:2] for line in lines if line.plain.startswith("Q-")]
    at = shown.index(["Q-21", "in"])
    assert (shown[at - 1], shown[at + 1]) == (["Q-20", "verified"], ["Q-22", "untouched"])
    assert max(line.cell_len for line in lines) == 80


def test_outside_text_cannot_drive_the_terminal():
    seen = status_reader_on(hostile_world()).status()
    lines = [*status_lines(seen), *(line.plain for line in screen_of(seen, 300))]
    assert all(line.isprintable() for line in lines)
    assert sum("[red]rich[/red]" in line for line in lines) == 6


def test_an_ascii_terminal_gets_only_ascii():
    lines = screen_of(status_reader_on(big_world()).status(), 40, ascii_only=True)
    assert all(line.plain.isascii() for line in lines)


def test_a_parked_row_is_shown_with_its_task():
    night = "queue: [{item: Round the total}, {}]\nclaude: {Q-01: {work: partial}}"
    needs = glimpses(night, [15], text_of)[0].partition("Needs you")[2]
    assert "\n    Task: Round the total\n" in needs
