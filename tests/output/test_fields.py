"""What the fields of events say of quota, cost and failure."""

import pytest

from awayrun.engines.claude.events import latest_spent_reset, message_usd, utilizations
from awayrun.engines.claude.reader import _last_limit
from awayrun.engines.output import END_CHARS, Excerpt
from awayrun.outcomes import Outcome
from support.output import (
    INIT,
    LIMIT,
    LIMIT_RESET,
    NOW,
    assistant,
    at,
    failure,
    judge,
    quota,
    read,
    result,
    stream,
    tool_use,
)

SOON, LATER = NOW + 60, NOW + 9000
REFUSED = {"status": "rejected", "rateLimitType": "five_hour", "resetsAt": SOON}


@pytest.mark.parametrize(
    ("usage", "chars", "tokens"),
    [
        ({}, 0, 0),
        ({"input_tokens": 7, "output_tokens": 4}, 7, 27),
        ({"output_tokens": 1}, 7, 10),
        ({"cache_read_input_tokens": 30}, 0, 3),
        ({"cache_creation_input_tokens": 8}, 0, 10),
        (
            {"cache_creation_input_tokens": 8, "cache_creation": {"ephemeral_1h_input_tokens": 4}},
            0,
            13,
        ),
        ({"cache_read_input_tokens": "x", "cache_creation_input_tokens": "x"}, 0, 0),
    ],
)
def test_each_kind_of_token_has_its_price(usage, chars, tokens):
    assert message_usd("claude-haiku-4-5", usage, chars) * 1e6 == pytest.approx(tokens)


def test_all_that_the_model_wrote_is_charged_once_at_the_model_in_use():
    init = INIT | {"model": "claude-opus-4-5", "claude_code_version": "2.1.0"}
    fallback = {"type": "system", "subtype": "model_fallback", "fallback_model": "haiku-4-5"}
    blocks = ({"text": "x" * 7}, {"thinking": "x" * 7}, tool_use("Ask", a="x" * 4, b=123))
    _, facts = read(stream(init, fallback, *(assistant(block, id="m1") for block in blocks)))
    assert (facts.model, facts.cli_version, facts.activity) == ("haiku-4-5", "2.1.0", "Ask")
    assert (facts.turns, facts.token_cost_usd * 1e6) == (1, pytest.approx(30))
    assert read(stream(init))[1].model == "claude-opus-4-5"


def test_a_subagents_messages_are_no_turns_and_its_errors_not_the_runs():
    inner = assistant({"text": LIMIT}, id="m2") | {"parent_tool_use_id": "t1"}
    outcome, facts = read(stream(INIT, inner, inner | {"error": "rate_limit"}))
    assert (outcome.kind, facts.turns) == ("killed", 0)


def test_a_denial_names_its_call_once_even_if_the_run_is_killed():
    denied = {"type": "system", "subtype": "permission_denied", "tool_use_id": "t1"}
    other = {"tool_name": "Write", "tool_input": {"file_path": "a.py"}}
    events = INIT, assistant(tool_use("Bash", command="curl")), denied
    assert read(stream(*events))[1].denials == ["Bash: curl"]
    ended = result(permission_denials=[denied, *[other] * 60])
    assert read(stream(*events, ended))[1].denials == ["Bash: curl", *["Write: a.py"] * 49]


def test_a_long_run_still_counts_every_turn():
    messages = (assistant({"text": "a"}, id=f"m{n // 2}") for n in range(520))
    assert read(stream(INIT, *messages))[1].turns == 260


def test_a_lost_session_is_noticed_and_not_offered_for_resuming():
    gone = failure("", errors=["No conversation found with session ID: s1"], session_id="s2")
    facts = read(stream(gone), 1)[1]
    assert (facts.session_is_gone, facts.session_id) == (True, "")


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        ({"total_cost_usd": 1, "subtype": "error_max_turns"}, "max_turns"),
        ({"is_error": "true", "result": LIMIT}, "limit"),
        (failure("No.", startup_failure_reason="bad_flag"), "usage_error"),
        (failure("No.", error="billing_error"), "billing"),
        (failure("Credit balance is too low", api_error="usage_limit_reached"), "billing"),
    ],
)
def test_a_result_is_judged_by_the_fields_that_it_has(event, kind):
    assert judge(stream(event), 1)[0] == kind


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        *[(401, "auth"), (402, "billing"), (403, "auth"), (404, "usage_error")],
        *[(408, "transient"), (413, "context"), (429, "transient"), (500, "transient")],
    ],
)
@pytest.mark.parametrize("text", ["Odd.", ""])
def test_the_http_status_speaks_where_the_words_do_not(status, kind, text):
    outcome, _ = read(stream(failure(text, api_error_status=status)), 1)
    assert outcome == Outcome(kind, text or f"HTTP {status}")


@pytest.mark.parametrize(
    ("info", "refuses"),
    [
        ({"status": "rejected", "rateLimitType": "five_hour"}, True),
        ({"status": "rejected", "resetsAt": SOON}, True),
        ({"status": "rejected"}, False),
        (REFUSED | {"status": "allowed"}, False),
        (REFUSED | {"isUsingOverage": True}, False),
    ],
)
def test_only_a_rejected_window_that_nothing_pays_for_is_a_limit(info, refuses):
    for ending in ([], [failure("Odd.", error="rate_limit")], [failure("", api_error_status=429)]):
        assert (judge(stream(INIT, quota(**info), *ending), 1)[0] == "limit") == refuses


def test_utilization_is_capped_and_only_spent_windows_give_a_reset():
    info = {
        "unifiedWindows": {
            "five_hour": {"utilization": 1.5, "resetsAt": SOON},
            "seven_day": {"utilization": 0.99, "resetsAt": LATER},
            "unknown": {"resetsAt": LATER},
        }
    }
    assert utilizations(info) == {"five_hour": (1, SOON), "seven_day": (0.99, LATER)}
    assert latest_spent_reset(info) == SOON
    assert latest_spent_reset(REFUSED) == SOON
    assert latest_spent_reset(REFUSED, ("seven_day",)) is None


@pytest.mark.parametrize(
    ("claim", "own", "shared", "expected"),
    [
        ("seven_day_opus", LATER, SOON, ("opus", LATER)),
        ("seven_day_opus", SOON, LATER, ("all", LATER)),
        ("seven_day_opus", SOON, SOON, ("all", SOON)),
        ("overage", LATER, SOON, ("all", SOON)),
    ],
)
def test_the_errors_own_window_is_weighed_against_the_shared_ones(claim, own, shared, expected):
    spent = quota(unifiedWindows={"five_hour": {"utilization": 1, "resetsAt": shared}})
    info = {"status": "rejected", "rateLimitType": claim, "resetsAt": own}
    error = assistant({"text": "Odd."}) | {"error": "rate_limit"}
    error["api_error_params"] = {"rate_limit_info": info}
    assert read(stream(INIT, spent, error), 1)[0] == Outcome("limit", "Odd.", *expected)


@pytest.mark.parametrize(
    ("stdout", "code", "stderr", "outcome"),
    [
        (stream(INIT), 0, "", Outcome("killed", "Ended without a result")),
        (stream(INIT), 137, "", Outcome("killed", "Killed (exit 137)")),
        (stream(INIT), 137, "Odd.", Outcome("killed", "Odd.")),
        ("", 3, "", Outcome("error", "Failed (exit 3)")),
        ("Out.", 3, "", Outcome("error", "Out.")),
        ("Out.", 3, "Odd.\n  at f (a.js)\nBun v1", Outcome("error", "Odd.")),
        (stream(failure("")), 0, "", Outcome("error", "Gave no result")),
    ],
)
def test_an_unexplained_end_says_what_is_known(stdout, code, stderr, outcome):
    assert read(stdout, code, stderr)[0] == outcome


def test_a_billing_stop_keeps_its_reset_in_utc():
    text = "Credit balance is too low · resets Feb 1"
    outcome, _ = read(text, 1, zone="Asia/Tokyo")
    assert outcome == Outcome("billing", text, None, at("2027-02-01T00:00Z"))


def test_of_several_messages_the_last_counts():
    earlier = "You've hit your session limit · resets 1pm (UTC)"
    assert judge(f"{earlier}\n{LIMIT}\n", 1) == ("limit", "all", LIMIT_RESET)


def test_an_excerpt_keeps_the_start_the_last_true_limit_and_the_end():
    excerpt, filler = Excerpt(_last_limit), "x" * 3 * END_CHARS
    excerpt.add(filler)
    assert excerpt.text() == filler
    excerpt.add("y")
    assert excerpt.text() == f"{filler[:END_CHARS]}\n…\n\n…\n{filler[: END_CHARS - 1]}y"
    excerpt.add(f"\nUsage limit reached\n{LIMIT}\nthe counter resets daily\n{filler}")
    excerpt.add(f"{filler}end")
    head, limit, tail = excerpt.text().split("\n…\n")
    assert (len(head), len(tail), tail[-3:]) == (END_CHARS, END_CHARS, "end")
    assert limit.startswith(f"{LIMIT}\nthe counter")
