"""Errors that are not the row's, in each output format."""

import pytest

from awayrun.outcomes import UNNAMED_MODEL
from support.output import INIT, NOW, assistant, failure, quota, read, result, stream

SPOILT = [
    "API Error: 400 messages.7.content.1: a `thinking` block of the last turn cannot be modified.",
    "API Error: 400 messages.3.content.0: Invalid `signature` in `thinking` block",
    'API Error: 400 {"type":"error","error":{"message":"messages.9: `tool_use` ids were found'
    ' without `tool_result` blocks immediately after: toolu_1"}}',
    "API Error: 400 unexpected `tool_use_id` found in `tool_result` blocks",
    "API Error: 400 due to tool use concurrency issues. Run /rewind to recover the conversation.",
    "API Error: 400 duplicate tool_use ID in conversation history.",
    "API Error: 400 messages: text content blocks must be non-empty",
    "API Error: 400 Could not process image",
    "API Error: 400 The request body is not valid JSON: no low surrogate in string",
]
TOO_OLD = [
    "API Error: 400 This model needs Claude Code 3.0.1 or newer. Run 'claude update'.",
    "API Error: 400 Claude Code 2.1.9 does not support this model; version 2.2.0 is required.",
    'API Error: 400 "thinking.type.enabled" is not supported for this model.',
    "API Error: 403 Your client is out of date. Please upgrade Claude Code.",
    "It looks like your version of Claude Code (2.0.1) needs an update.\n"
    "A newer version (2.1.0 or higher) is required to continue.\n\nTo update, please run:\n"
    "    claude update",
]
OTHERS = {
    ("auth", None): [
        "API Error: 400 Our Consumer Terms have changed. Accept them on the website to go on.",
        "API Error: 400 We've updated our Consumer Terms and Privacy Policy. You'll need to accept",
        "You must agree to the new Terms of Service first",
        "Your apiKeyHelper script is failing · Run /status to see the script's error output",
        "Error getting API key from apiKeyHelper (in settings): exited 1",
        "API Error: Could not resolve authentication method. Expected one of apiKey or authToken",
        "No usable login method was found",
        "Could not refresh your login",
    ],
    ("transient", None): [
        "API Error: 429 Quota exceeded for aiplatform.googleapis.com/input_tokens_per_minute",
        "API Error: Request rejected (429) · Quota exceeded for online_prediction_requests",
        "API Error: 429 Your quota of 20,000 tokens per 60s has been exceeded",
        "Quota exceeded: 50 RPM",
        "ThrottlingException: Too many tokens, please wait before trying again.",
        "Could not refresh your login because another Claude Code process is refreshing it",
        "Failed to refresh OAuth token: another process is refreshing it. Retry, or sign in again",
    ],
    ("billing", None): [
        "You've hit your individual usage limit",
        "You've reached your usage limit · ask your admin for a higher limit",
        "API Error: 429 Member usage limit reached for this organization",
        "Usage limit reached.\nContact your administrator to raise it.",
    ],
    ("billing", "fable"): [
        "You're out of usage credits. Run /usage-credits to keep using Fable 5.1 or /model",
        "You've hit your monthly spend limit. Raise it to keep using Fable 5, or switch to Opus",
        "Fable 5 requires usage credits. Switch models to continue.",
        "Fable 5 needs usage credits, which your admin manages",
    ],
    ("billing", UNNAMED_MODEL): [
        "You're out of usage credits. Switch to another model to continue.",
        "You're out of usage credits. /model to switch models.",
    ],
    ("limit", "all"): [
        "You've hit your 5-hour limit · ask your admin for more usage",
        "You've hit your individual usage limit · resets 3pm (UTC)",
        "API Error: 429 Quota exceeded for aiplatform.googleapis.com/online_prediction_per_day",
    ],
    ("error", None): [
        "API Error: 400 temperature: must be at most 1",
        "Update available! Run claude update",
        "The search terms were not accepted",
        "TypeError: thinking blocks is not iterable",
    ],
}
WINDOWS = {
    "five_hour": {"utilization": 0.42, "resetsAt": NOW + 3600},
    "seven_day": {"utilization": 0.1, "resetsAt": NOW + 86_400},
}
SPENT = WINDOWS | {"five_hour": {"utilization": 1, "resetsAt": NOW + 3600}}
ON_FABLE = INIT | {"model": "claude-fable-5"}


@pytest.fixture(params=["text", "json", "stream"])
def ended_with(request):
    def run(text):
        message = assistant({"type": "text", "text": text}) | {"error": "unknown"}
        outputs = {
            "text": text + "\n",
            "json": stream(failure(text)),
            "stream": stream(INIT, message, failure(text)),
        }
        return read(outputs[request.param], 1, stderr="Warning: no stdin data received\n")

    return run


@pytest.mark.parametrize("text", SPOILT)
def test_a_conversation_that_the_api_refuses_spoils_its_session(ended_with, text):
    outcome, facts = ended_with(text)
    assert (outcome.kind, outcome.reason, facts.session_is_spoilt) == ("error", text, True)


@pytest.mark.parametrize("text", TOO_OLD)
def test_an_old_cli_is_the_set_ups_fault_and_the_reason_has_the_fix(ended_with, text):
    outcome, facts = ended_with(text)
    assert (outcome.kind, facts.cli_is_too_old) == ("usage_error", True)
    assert outcome.reason.count("claude update") == 1


@pytest.mark.parametrize("verdict", OTHERS)
def test_each_family_has_its_kind_and_scope(ended_with, verdict):
    for text in OTHERS[verdict]:
        outcome, facts = ended_with(text)
        assert (text, outcome.kind, outcome.scope) == (text, *verdict)
        assert not (facts.session_is_spoilt or facts.cli_is_too_old)


def test_an_answer_about_these_errors_is_a_success():
    for text in SPOILT + TOO_OLD:
        for output in (text, stream(INIT, result(text))):
            outcome, facts = read(output, 0)
            assert outcome.kind == "ok" and not (facts.session_is_spoilt or facts.cli_is_too_old)


def test_a_field_alone_shows_a_spoilt_session():
    assert read(stream(failure("?", api_error="tool_history_mismatch")), 1)[1].session_is_spoilt


def test_a_race_to_refresh_the_login_passes_whatever_the_fields_say():
    text = "Failed to refresh OAuth token: another Claude Code process is refreshing it"
    event = failure(text, error="authentication_failed", api_error_status=401)
    assert read(stream(event), 1)[0].kind == "transient"


@pytest.mark.parametrize(
    ("windows", "verdict"), [(WINDOWS, ("billing", "fable")), (SPENT, ("limit", "all"))]
)
@pytest.mark.parametrize("words", ["· resets 12pm (UTC)", ". Switch to another model"])
def test_spent_credits_stop_one_model_while_the_plan_has_room(windows, verdict, words):
    refusal = quota(
        status="rejected", rateLimitType="overage", resetsAt=NOW + 3600, unifiedWindows=windows
    )
    ending = failure(f"You're out of usage credits {words}", api_error="usage_limit_reached")
    outcome, _ = read(stream(ON_FABLE, refusal, ending), 1)
    assert (outcome.kind, outcome.scope) == verdict


@pytest.mark.parametrize(("windows", "model"), [(WINDOWS, "fable"), (SPENT, ""), ({}, "")])
def test_a_response_on_credits_names_its_model_while_the_plan_has_room(windows, model):
    _, facts = read(stream(ON_FABLE, quota(overageInUse=True, unifiedWindows=windows), result()))
    assert (facts.using_overage, facts.model_on_credits) == (True, model)
