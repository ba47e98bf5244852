"""Several nights on one account, each with the deployed watchdog."""

import json

import pytest

from awayrun.account.spending import spending_file
from awaysim.memory.runner import timeline
from awaysim.memory.world import CIRCUIT_PATH
from awaysim.scenario.model import Event, Step
from support.replays import replay
from support.repos import write
from support.together import HOUR, Together, done

RECORD = spending_file(CIRCUIT_PATH)
CAP = {"WINDOW_CAP_USD": 20}
RESPONSE_USD = 0.7  # A run is stopped only after the response that crosses its budget.


def spent(nights):
    return sum(night.spend_usd for night in nights)


def dead_from(seconds):
    return (Event(do="kill", at=seconds, lasts=9 * HOUR),)


@pytest.mark.parametrize("lanes", [(1, 1), ("auto",) * 3, (4, 1), (1, 4, 2)], ids=str)
@pytest.mark.parametrize("cap", [40, "auto"])
def test_nights_share_a_cap_equally(lanes, cap):
    machine = Together()
    nights = [
        machine.night(f"r{number}", rows=12, WINDOW_CAP_USD=cap, LANES=each)
        for number, each in enumerate(lanes)
    ]
    machine.play()
    assert 38 <= spent(nights) <= 40 + RESPONSE_USD
    for night, count in zip(nights, lanes, strict=True):
        overshoot = RESPONSE_USD * (4 if count == "auto" else count)
        assert night.spend_usd <= 40 / len(nights) + overshoot
    assert max(map(done, nights)) - min(map(done, nights)) <= 2  # More lanes leave more half done.


def test_nights_share_a_window_that_would_expire_unused():
    machine = Together(window_usd=60)
    nights = [machine.night(name, rows=30, STOP_AT="8h") for name in "ab"]
    machine.play()
    assert 60 + 36 <= spent(nights) <= 60 + 41
    assert abs(done(nights[0]) - done(nights[1])) <= 1


@pytest.mark.parametrize("cap", [40, "auto"])
@pytest.mark.parametrize("name", ["a", "b"])
def test_arming_again_does_not_reset_a_cap(cap, name):
    machine, settings = Together(), {"WINDOW_CAP_USD": cap, "LANES": 4, "STOP_AT": "02:30"}
    nights = [machine.night("a", rows=12, **settings)]

    def clean_and_arm():
        machine.disk.remove(nights[0].settings.worktree.rpartition("/")[0])
        nights.append(machine.night(name, rows=12, **settings))

    machine.after(HOUR, clean_and_arm)
    machine.play(until=2 * HOUR)
    assert nights[0].spend_usd > 24 and 38 <= spent(nights) <= 40 + RESPONSE_USD


@pytest.mark.parametrize("rows", [(1, 12), (12, 1)], ids=str)
def test_what_one_night_leaves_is_used_by_the_other(rows):
    machine = Together()
    nights = [machine.night(f"r{each}", rows=each, **CAP) for each in rows]
    machine.play()
    assert 19 <= spent(nights) <= 20 + RESPONSE_USD


def test_a_night_that_has_had_its_part_waits_for_what_the_other_may_leave():
    machine, settings = Together(), {"WINDOW_CAP_USD": 40, "STOP_AT": "8h"}
    fast = machine.night("fast", LANES=4, **settings)
    slow = machine.night("slow", rows=14, LANES=1, **settings)
    machine.play()
    assert done(slow) == 14 and spent([fast, slow]) >= 78


def test_nights_do_not_wait_for_each_other_to_take_the_last_dollars():
    machine = Together()
    nights = [machine.night(name, rows=6, LANES=2, **CAP) for name in "abc"]
    machine.play()
    assert spent(nights) > 19 and machine.agenda.now < machine.start + HOUR


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_dead_night_holds_only_what_its_agents_have_spent(lanes):
    machine, nights = Together(), []
    dead = machine.night("dead", LANES=lanes, events=dead_from(60.0), **CAP)
    machine.after(120, lambda: nights.append(machine.night("live", **CAP)))
    machine.play()
    assert dead.spend_usd == 2 * lanes and 19 <= spent([dead, *nights]) <= 20 + RESPONSE_USD
    assert nights[0].launches[0][0] < machine.start + HOUR / 3


def test_a_dead_night_whose_agent_was_killed_holds_only_an_estimate():
    machine, nights = Together(), []
    dead = machine.night("dead", LANES=1, events=dead_from(60.0), **CAP)
    machine.after(60, dead.kill_processes)
    machine.after(120, lambda: nights.append(machine.night("live", **CAP)))
    machine.play()
    assert 17 <= nights[0].spend_usd <= 20 - dead.spend_usd + RESPONSE_USD


def test_a_dead_night_keeps_the_budget_of_an_agent_that_still_works():
    machine, nights = Together(), []
    long_row = Step(takes=HOUR, costs=19)
    dead = machine.night("dead", LANES=1, steps=[long_row], events=dead_from(60.0), **CAP)
    machine.after(120, lambda: nights.append(machine.night("live", **CAP)))
    machine.play()
    assert round(dead.spend_usd) == 19 and spent([dead, *nights]) <= 20 + RESPONSE_USD


@pytest.mark.parametrize("damage", [None, b"", b'{"nights": {"a', b'{"nights": {"a": {}}}'])
def test_a_damaged_record_mends_itself_even_for_a_night_that_is_over(damage):
    machine = Together()
    nights = [machine.night("over", rows=3, LANES=3, **CAP), machine.night("slow", LANES=1, **CAP)]
    machine.after(0.55 * HOUR, lambda: nights[0].write_file(RECORD, damage))
    machine.after(0.7 * HOUR, lambda: nights.append(machine.night("late", **CAP)))
    machine.play()
    assert 19 <= spent(nights) <= 20 + RESPONSE_USD
    assert len(json.loads(machine.disk.read(RECORD))["nights"]) >= 2


def test_a_night_that_waits_writes_its_lost_entry_again():
    machine, settings = Together(), {"STOP_AT": "8h", "LANES": 4, **CAP}
    nights = [machine.night("waiting", rows=12, **settings)]
    machine.after(HOUR, lambda: machine.disk.write(RECORD, b'{"nights": {}}'))
    machine.after(HOUR + 60, lambda: nights.append(machine.night("late", rows=2, **settings)))
    machine.play()
    assert nights[1].launches[0][0] > machine.start + 5 * HOUR


def test_one_nights_login_failure_is_not_the_others():
    machine = Together()
    locked_out = machine.night("a", rows=3, LANES=1, steps=[Step(ends="auth")])
    other = machine.night("b", rows=3, usd=1, LANES=1, steps=[Step(takes=30)])
    machine.play()
    roles = [[run.launch.role for _, _, run, _ in each.launches] for each in (locked_out, other)]
    assert "probe" in roles[0] and "probe" not in roles[1]
    assert other.launches[1][0] < machine.start + 35
    assert done(locked_out) == done(other) == 3


def test_a_replay_agrees_with_each_night(tmp_path, capsys):
    machine = Together(window_usd=30)
    nights = [
        machine.night("a", rows=12, STOP_AT="8h", **CAP),
        machine.night("b", rows=6, STOP_AT="8h", LANES=3, **CAP),
        machine.night("c", rows=6, events=dead_from(300.0), **CAP),
    ]
    machine.play()
    for number, night in enumerate(nights):
        texts = machine.disk.texts_under(night.settings.scratch)
        assert '"other nights"' in texts["journal.jsonl"]
        write(tmp_path / str(number), texts)
        status, said = replay(capsys, tmp_path / str(number))
        assert status == 0, said


def test_the_same_nights_go_the_same_way():
    def timelines():
        machine = Together()
        nights = [machine.night(name, rows=6, LANES=2, **CAP) for name in "abc"]
        machine.play()
        return list(map(timeline, nights))

    assert timelines() == timelines()


def test_a_cost_in_the_first_second_of_the_waking_window_counts():
    machine = Together()
    nights = [machine.night(name, steps=[Step(takes=0, costs=5)], LANES=1) for name in "ab"]
    machine.play()
    assert spent(nights) <= 40 + 2 * RESPONSE_USD
