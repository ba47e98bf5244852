"""The timeline's model, and its drawing in a terminal."""

import io

import pytest

from awayrun.night.row import SECOND_LANE
from awayrun.night.state import NightState
from awayrun.report.terminal import draw, print_timelines
from awayrun.report.timeline import Axis, timeline_of
from awaysim.memory.runner import story_of
from support.stories import big_world, proofs_world, rough_world, world_of


def timeline(world, title=""):
    return timeline_of(story_of(world).state, world.zone, title)


def drawn(*nights, width=80, ascii_only=True):
    return [line.plain for line in draw(nights, width, ascii_only)]


def test_bars_say_what_came_of_each_launch():
    tracks = {track.name: track for track in timeline(rough_world()).tracks}
    bars = [bar for name in ("lane 1", "lane 2") for bar in tracks[name].bars]

    def kinds(label):
        return [bar.kind for bar in sorted(bars, key=lambda b: b.start) if bar.label == label]

    assert kinds("Q-02") == ["failed", "done"]
    assert kinds("Q-04") == ["parked"]
    assert kinds("Q-08") == ["work", "failed", "done"]
    assert [mark.kind for mark in tracks["lane 1"].marks] == ["limit hit", "crash"]
    assert [mark.kind for mark in tracks["crashes"].marks] == ["crash"]


def test_a_broken_row_is_not_drawn_as_done():
    kinds = {bar.label: bar.kind for bar in timeline(proofs_world()).tracks[0].bars}
    assert (kinds["Q-01"], kinds["Q-04"]) == ("done", "failed")


def test_a_run_beside_the_agent_is_drawn_in_its_lane_and_not_as_a_failure():
    world = world_of(
        """
        queue:
          - {check: sleep 120 && grep -q done Q-01.txt}
          - {check: sleep 120 && grep -q done Q-02.txt}
        """
    )
    assert story_of(world).state.rows["Q-02"].checks[0].lane == SECOND_LANE + 1
    (track,) = timeline(world).tracks
    assert track.name == "lane 1"
    assert {bar.kind for bar in track.bars} == {"done", "check"}
    assert [bar.detail for bar in track.bars if bar.is_beside] == [
        "Q-02 check fails on the old code, as it should"
    ]


def test_probes_do_not_cut_a_wait_in_pieces():
    night = timeline(world_of("queue: 1\nclaude: {Q-01: {ends: limit, lasts: 2h}}"))
    assert [(bar.kind, bar.label) for bar in night.tracks[1].bars] == [("limit", "limit, 2 h")]


def test_spend_adds_up_and_a_window_falls_at_its_reset():
    spend, five_hour, _ = timeline(rough_world()).curves
    assert spend.points[-1][1] == pytest.approx(story_of(rough_world()).state.spent_usd)
    assert spend.last == "~$42.00"
    values = [value for _, value in five_hour.points]
    assert values[values.index(0) - 1] >= 1


def test_two_nights_share_one_axis_even_on_different_days():
    short = timeline(world_of("queue: 3\nstart: 2027-02-01 23:00"), "short")
    long = timeline(world_of("queue: 6"), "long")
    lines = drawn(short, long)
    first, second = (line.count("#") for line in lines if line.startswith("lane 1"))
    assert first == pytest.approx(second / 2, abs=1)
    assert lines[0] == "short"
    assert sum("23:00" in line for line in lines) == 1


def test_ticks_fall_on_round_local_times():
    night = timeline(world_of("queue: 20\nzone: Asia/Kathmandu\nstart: 2027-01-04 23:10"))
    assert [label for _, label in Axis([night]).ticks(4)] == ["00:00", "01:00", "02:00"]


@pytest.mark.parametrize("width", [40, 80])
@pytest.mark.parametrize("world", [rough_world, big_world])
def test_the_drawing_fits(world, width):
    lines = draw([timeline(world())], width, ascii_only=False)
    assert max(line.cell_len for line in lines) <= width
    assert len(lines) <= 20


def test_a_night_with_nothing_in_it_or_a_clock_set_back_can_be_drawn():
    assert drawn(timeline_of(NightState(), rough_world().zone))[0] == "Nothing has run."
    night = timeline(world_of("queue: 2\nevents: [{do: step_clock, at: +15m, by: -3h}]"))
    assert drawn(night)[0].startswith("lane 1")


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def printed(encoding):
    stream = Terminal(io.BytesIO(), encoding)
    print_timelines([timeline(rough_world())], stream)
    stream.flush()
    return stream.buffer.getvalue().decode(encoding)


def test_colour_and_characters_follow_the_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[32m█" in printed("utf-8")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[32m" not in printed("utf-8")
    assert "####" in printed("ascii")
