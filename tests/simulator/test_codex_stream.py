"""The fake Codex prints nothing that the real one was not recorded to print."""

import json
from zoneinfo import ZoneInfo

import pytest

from awaysim.claude import stream as claudes
from awaysim.claude.account import Refusal
from awaysim.codex import stream
from support.codex import RECORDINGS

WINDOWS = {"five_hour": (0.42, 1798923600), "seven_day": (0.17, 1799258400)}
USD = 4800 / stream.TOKENS_PER_USD


def events(text):
    return [json.loads(line) for line in text.splitlines()]


def is_part(ours, real, free=()):
    """Each of our fields is a real one with the same value, or the same type if it is free."""
    return all(
        key in real
        and (
            is_part(value, real[key], free)
            if isinstance(value, dict)
            else value == real[key] or (key in free and type(value) is type(real[key]))
        )
        for key, value in ours.items()
    )


def assert_recorded(text, name, free=()):
    real = iter(events(RECORDINGS[name]["stdout"]))
    assert text and all(any(is_part(e, each, free) for each in real) for e in events(text)), text


def test_a_success():
    fake = stream.Stream("a", "", "")
    text = fake.init(False) + fake.response(1, USD) + fake.success("", None)
    free = ("thread_id", "id", "command", "aggregated_output", "input_tokens", "output_tokens")
    assert_recorded(text + fake.totals(0, 0, 1, ()), "ok-tools-stream", free)
    count = RECORDINGS["ok-tools-stream"]["observed"]["rollout_tail"][0]
    assert is_part(json.loads(fake.token_count(WINDOWS, False)), count, free)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("transient", "err-500-stream"),
        ("auth", "err-login-expired-stream"),
        ("billing", "err-quota-apikey-stream"),
        ("context", "err-context-overflow-stream"),
        ("usage_error", "err-unknown-model-stream"),
        ("budget", "cap-token-budget-stream"),
    ],
)
def test_a_failure(kind, name):
    fake = stream.Stream("a", "", "")
    text = fake.retry() * (kind == "transient") + fake.failure(stream.FAILURES[kind])
    assert_recorded(text + fake.totals(0, 0, 0, ()), name)


@pytest.mark.parametrize("name", ["enterprise-5h", "pro-7d", "tz-kolkata", "no-reset"])
def test_a_limit_words_its_reset(name):
    run = RECORDINGS[f"limit-{name}-stream"]
    reset = run["expect"]["resets_at"]
    limit = Refusal("limit", 0, reset or 0, reset_as="epoch" if reset else "none")
    ours = stream.limit_message(limit, run["recorded_at"], ZoneInfo(run["tz"]))
    start, _, end = ours.partition(" Try again")
    real = events(run["stdout"])[-1]["error"]["message"]
    assert real.startswith(start) and real.endswith(f"ry again{end}")


def test_the_app_server_and_a_session_that_is_gone():
    assert_recorded(stream.quota_answer(WINDOWS, False), "app-server-rate-limits")
    gone = stream.session_is_gone("11111111-2222-4333-8444-555555555555")
    assert gone == RECORDINGS["resume-unknown-session-stream"]["stderr"]


def test_one_fake_run_can_print_either_stream():
    assert {*vars(claudes.Stream)} <= {*vars(stream.Stream)}
    assert claudes.FAILURES.keys() == stream.FAILURES.keys()
