"""The deployed `away watchdog` and the real CLI, on the real clock."""

import json
import os
import signal
import time

import pytest

from awaysim.api.replies import Message, error, limit_error, tool
from awaysim.claude.account import Refusal
from awaysim.real.armed import write_files
from support.real_cli import work, write

pytestmark = pytest.mark.contract


def limit_for(seconds):
    def reply():
        now = time.time()
        return limit_error(Refusal("limit", now, now + seconds), {})

    return reply


def test_three_rows_with_a_limit_in_the_middle_of_the_second(arm, cli):
    night = arm(3)
    script = {f"Q-0{n}": [write(night.lane / f"Q-0{n}.txt", "done\n")] for n in (1, 2, 3)}
    script["Q-02"][:0] = [write(night.lane / "half.txt", "the first half\n"), limit_for(2)]
    model = work(night, cli, script)
    assert night.rows() == [("done", 1)] * 3
    assert night.changes() == ["Q-01.txt", "Q-02.txt", "Q-03.txt", "half.txt"]
    first, second = night.events("launched", row="Q-02")
    assert second["resumed"] and second["session"] == first["session"]
    assert second["t"] >= night.events("ended", kind="limit")[0]["resets_at"]
    assert "the first half" in json.dumps(model.requests[4].body["messages"])
    served = len(model.requests) - 1
    assert sum(e.get("cost_usd", 0) for e in night.events("ended")) == pytest.approx(served * 0.004)
    assert "3 verified" in night.report()


def test_the_probe_is_one_request_with_no_tools_and_no_session(arm, cli):
    night = arm(1, AWAY_NO_SLEEP=1)
    script = [error("transient"), write(night.lane / "Q-01.txt", "done\n")]
    model = work(night, cli, {"Q-01": script, "probe": [error("transient")]})
    assert sum(not request.body.get("tools") for request in model.requests) == 2
    assert [event["kind"] for event in night.events("ended")][:3] == ["transient"] * 2 + ["ok"]
    sessions = {path.stem for path in night.home.glob(".claude/projects/*/*.jsonl")}
    assert sessions == {event.get("session") for event in night.events("launched")} - {None}


def test_user_settings_cannot_switch_the_clis_own_waiting_back_on(arm, cli):
    night = arm(1, AWAY_NO_SLEEP=1)
    env = {"CLAUDE_CODE_RETRY_WATCHDOG": "1", "CLAUDE_CODE_MAX_RETRIES": "10"}
    write_files(str(night.home), {".claude/settings.json": json.dumps({"env": env})})
    script = [limit_for(2400), write(night.lane / "Q-01.txt", "done\n")]
    work(night, cli, {"Q-01": script, "probe": [limit_for(2400)]})
    assert [event["kind"] for event in night.events("ended")][:2] == ["limit", "limit"]
    assert not night.events("interrupted") and night.rows() == [("done", 1)]


@pytest.mark.parametrize("input_tokens", [2000, 60_000])
def test_the_estimate_for_a_killed_run_is_within_one_response(arm, cli, input_tokens):
    night = arm(1, MAX_ATTEMPTS=1, AWAY_NO_SLEEP=1)
    # The stream shows about 1,000 tokens of each response. As many again are unseen thinking.
    responses = [
        Message(
            [tool("Write", file_path=f"{night.lane}/{number}.txt", content="word " * 800)],
            (input_tokens, 2000),
        )
        for number in range(6)
    ]

    def crash():
        os.kill(night.agent_pid(), signal.SIGKILL)

    work(night, cli, {"Q-01": [*responses, crash]})
    each_usd = (input_tokens * 2 + 2000 * 10) / 1e6  # Sonnet, as the CLI prices it.
    (ended,) = night.events("ended", kind="killed", estimated=True)
    assert 5 * each_usd <= ended["cost_usd"] <= 12 * each_usd
