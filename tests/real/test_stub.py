"""`awaysim-claude` under the deployed `away watchdog`, as a user's dry run has it."""

import json
import random
import subprocess
from pathlib import Path

import psutil

from awaysim.stub.state import SharedState
from support.live_night import WAIT_SECONDS
from support.polling import eventually


def stub(*words, **options):
    return subprocess.run(["awaysim-claude", *words], capture_output=True, text=True, **options)


def with_scenario(night, text):
    path = night.armed.root / "night.yaml"
    path.write_text(f"why: a test\n{text}\n")
    night.use_stub()
    night.env["AWAYSIM_SCENARIO"] = str(path)


def test_it_says_that_it_is_a_stub_and_writes_nothing_outside_a_row(tmp_path):
    assert "stub" in stub("--version").stdout
    assert json.loads(stub("auth", "status").stdout)["loggedIn"]
    assert "a stub" in stub("-p", "hello", cwd=tmp_path).stdout
    assert json.loads(stub("-p", "--output-format", "json").stdout)["total_cost_usd"] == 0
    assert stub().returncode == 1
    assert not list(tmp_path.iterdir())


def test_with_no_scenario_it_takes_any_queue_and_the_checks_decide(arm):
    night = arm(["ls | grep README", "test -f real-work.txt"])
    night.use_stub()
    night.run()
    assert night.rows() == [("done", 1), ("blocked", 1)]
    assert night.changes() == ["awaysim-stub-Q-01.txt"]
    assert "a stub" in night.report() and "$0.00" in night.report()
    assert not list(night.home.iterdir())


def test_a_scenarios_limit_follows_the_dry_runs_clock(arm):
    night = arm(["ls | grep Q-01.txt"])
    with_scenario(night, "queue: 1\nclaude: {Q-01: {ends: limit, lasts: 40m}}")
    night.run()
    ended = night.events("ended")
    assert [event["kind"] for event in ended] == ["limit", "limit", "ok", "ok"]
    assert night.events("launched", resumed=True)[0]["t"] >= ended[0]["resets_at"]
    assert night.rows() == [("done", 1)]


def test_a_mistake_in_the_scenario_stops_the_night_and_is_named(arm):
    night = arm(1)
    with_scenario(night, "clod: {}")
    night.start().wait(WAIT_SECONDS)
    assert "night.yaml:2: unknown key 'clod'" in Path(night.places.stop).read_text()


def test_its_books_survive_several_lanes_and_random_kills(arm):
    night = arm(3, LANES=3, MAX_ATTEMPTS=9, FAIL_MAX=99, PERMISSIONS="allowlist")
    with_scenario(night, "queue: 3\nclaude: {work: {turns: 60, times: always}}")
    watchdog, chance, kills = night.start(), random.Random(1), 0
    for iteration in (1, 2, 3):
        pid = night.agent_pid(iteration=iteration)
        output, lines = night.scratch / f"iter-00{iteration}.json", chance.randrange(1, 20)
        eventually(lambda: output.read_text().count("\n") >= lines)  # noqa: B023
        for agent in psutil.Process(watchdog.pid).children():
            if agent.pid == pid:
                agent.kill()
                kills += 1
    night.finish(watchdog)
    assert [status for status, _ in night.rows()] == ["done"] * 3
    assert night.changes() == ["Q-01.txt", "Q-02.txt", "Q-03.txt"]
    # A resumed session pays for no turn twice, unless its step had ended when the kill came.
    assert 3.19 < SharedState(f"{night.scratch}/awaysim").read().spend_usd < 3.21 + kills
