import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.engines.claude.events import MAX_DENIALS
from awayrun.engines.claude.reader import OutputReader
from support.checkout import cli_recording
from support.output import INIT, assistant, quota, read, result, stream, tool_use


def recorded(name):
    run = cli_recording(name)
    return read(run["stdout"], run["exit_code"], run["stderr"])[1]


def test_facts_are_current_while_the_run_goes_on():
    reader = OutputReader()
    reader.feed(stream(INIT, assistant(tool_use("Bash", command="pytest\n -q"))).encode())
    facts = reader.facts
    assert (facts.session_id, facts.activity, facts.turns) == ("s1", "Bash: pytest -q", 1)
    assert not facts.has_result
    reader.feed(stream(result()).encode().rstrip())
    assert facts.has_result
    reader.feed(b"\n" + stream(INIT).encode())
    assert not facts.has_result


def test_api_key_and_overage_are_seen():
    assert recorded("ok-apikey-stream").api_key_source == "ANTHROPIC_API_KEY"
    login, overage = recorded("login-max-ok-stream"), recorded("ok-using-overage-stream")
    assert (login.api_key_source, login.using_overage) == ("", False)
    assert (overage.using_overage, overage.overage_ends_at) == (True, 1798898400)
    assert overage.windows == {"five_hour": (1.0, 1798898400), "seven_day": (0.17, 1799233200)}


def test_window_of_a_release_that_lists_none():
    event = quota(status="allowed_warning", rateLimitType="seven_day", utilization=0.8, resetsAt=9)
    assert read(stream(event))[1].windows == {"seven_day": (0.8, 9)}


@pytest.mark.parametrize("name", ["more-schema-then-background-stream", "schema-ok-text"])
def test_structured_answer(name):
    assert recorded(name).answer["status"] == "done"


@pytest.mark.parametrize(
    ("text", "answer"), [(' {"a": 1}', {"a": 1}), ("{} {}", None), ("[]", None)]
)
def test_answer_from_the_result_text(text, answer):
    assert read(stream(result(text)))[1].answer == answer


def test_half_a_surrogate_pair_is_replaced():
    facts = read(json.dumps(result("a\ud83d", structured_output={"b": "\udc00😀"})))[1]
    assert (facts.text, facts.answer) == ("a?", {"b": "?😀"})
    assert read(json.dumps(result(json.dumps({"b": "\udc00"}))))[1].answer == {"b": "?"}


def test_own_cost_leaves_out_earlier_processes_and_adds_up_results():
    resumed, lingered = (
        recorded("resume-3-continues-stream"),
        recorded("linger-background-bash-stream"),
    )
    assert (resumed.own_cost_usd, resumed.session_cost_usd) == pytest.approx((0.004, 0.012))
    assert lingered.own_cost_usd == pytest.approx(lingered.session_cost_usd)
    assert recorded("limit-5h-json").own_cost_usd is None


def test_token_cost_counts_each_message_once():
    usage = {"input_tokens": 1000, "output_tokens": 1, "cache_read_input_tokens": 10_000}
    block = assistant({"text": "x" * 350}, id="m1", model="claude-sonnet-5-6", usage=usage)
    facts = read(stream(INIT, block, block), -9)[1]
    assert facts.token_cost_usd == pytest.approx((1000 + 1000 + 200 * 5) * 2e-6)
    assert facts.turns == 1


def test_unknown_model_is_charged_a_middling_price():
    event = assistant(model="claude-ballad-1", usage={"cache_creation_input_tokens": 1_000_000})
    assert read(stream(event), -9)[1].token_cost_usd == pytest.approx(5 * 1.25)


def test_large_write_is_charged_in_full():
    event = assistant(tool_use("Write", content="x" * 700_000), model="claude-sonnet-5-6")
    assert read(stream(event), -9)[1].token_cost_usd == pytest.approx(2.0, rel=0.01)


@pytest.mark.parametrize("name", ["resume-unknown-session-stream", "resume-unknown-session-text"])
def test_dead_session(name):
    facts = recorded(name)
    assert (facts.session_is_gone, facts.session_id) == (True, "")


def test_denials_are_listed_once_and_bounded():
    denials = recorded("perm-default-stream").denials
    assert [denial.split(":")[0] for denial in denials] == ["Write", "Bash", "Bash", "Bash"]
    many = result(permission_denials=[{"tool_name": "Bash"}] * 500)
    assert len(read(stream(many))[1].denials) == MAX_DENIALS


KEYS = st.sampled_from(
    [
        "message",
        "content",
        "usage",
        "id",
        "model",
        "input",
        "name",
        "input_tokens",
        "result",
        "errors",
        "is_error",
        "subtype",
        "total_cost_usd",
        "num_turns",
        "model_usage_since_last_result",
        "permission_denials",
        "rate_limit_info",
        "unifiedWindows",
        "resetsAt",
        "utilization",
        "api_error_status",
        "error",
        "api_error_params",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.just(10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, max_size=6))
def test_wrongly_typed_fields(fields):
    kinds = ("system", "assistant", "rate_limit_event", "result")
    outcome, facts = read(stream(*(fields | {"type": kind} for kind in kinds), result()))
    assert outcome.kind == "ok"
    json.dumps(vars(facts), allow_nan=False)


def test_parallel_tool_calls_are_one_turn():
    calls = [assistant(tool_use("Read", file_path=name), id="m1") for name in "abc"]
    _, facts = read(stream(INIT, *calls, result(num_turns=4)))
    assert facts.turns == 1
