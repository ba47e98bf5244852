"""Each family of wording, as the text of a run."""

import pytest

from support.output import LIMIT, LIMIT_RESET, failure, judge, read, stream

FAILURES = {
    ("limit", "all"): [
        "You’ve reached your plan limit",
        "\x1b[31mYou've hit your 7-day limit\x1b[0m",
        "You have exceeded your daily quota",
        "You've used all of your weekly allowance",
        "Your usage limit has been reached",
        "WEEKLY LIMIT EXCEEDED",
        "Error: message limit hit",
        "You're out of messages for now",
        "No usage left on this plan",
        "You've hit your Weekly limit",
        "Session limit reached, switch to Sonnet or wait",
        "Usage limit reached · run /login to use an API account",
        "API Error: 429 Usage limit reached for this period",
        "Failed to authenticate. API Error: 403 You've reached your usage limit",
    ],
    ("limit", "opus"): ["You've reached your usage limit for Opus", "Opus 6.1 weekly cap reached"],
    ("limit", "haiku"): ["You've hit your Haiku limit. Try Sonnet instead."],
    ("limit", "ballad"): [
        "You've hit your Ballad 2 limit",
        "Ballad weekly limit reached",
        "Ballad limit reached · use another model",
    ],
    ("billing", None): [
        "You've reached your team's monthly budget",
        "Insufficient credits on this workspace",
        "API Error: 402",
        "Your usage allocation is disabled",
        "API Error: 400 You're out of extra usage. Add more in settings.",
        "API Error: 400 These apps now draw from your extra usage",
    ],
    ("auth", None): [
        "Your login has expired",
        "Not signed in",
        'Error: 401 {"type":"error","error":{"message":"no"}}',
        "Failed to authenticate: the session exceeded its time limit",
        "This account has been suspended",
    ],
    ("transient", None): [
        "API Error: 429 Input token rate limit exceeded, try again in 20s",
        "API Error: 503 upstream usage limit exceeded",
        "The server is temporarily limiting requests (not your usage limit)",
        "Concurrent request limit reached",
        "Error: getaddrinfo EAI_AGAIN",
        "API Error: terminated",
        '{"type":"error","error":{"type":"overloaded_error"}}',
    ],
    ("context", None): ["Conversation too long", "Context limit reached · /compact to go on"],
    ("budget", None): ["Error: Exceeded USD budget (5)"],
    ("max_turns", None): ["Error: Reached max turns (40)"],
    ("usage_error", None): ["error: unknown option '--fast'", "API Error: 404 no such route"],
    ("error", None): [
        "FATAL ERROR: Reached heap limit Allocation failed",
        "Error: memory usage exceeded",
        "RangeError: recursion limit exceeded",
        "EDQUOT: disk quota exceeded",
        "You've used 90% of your weekly limit · resets 3pm",
        "Opus limit reached, now using Sonnet",
        'The test expects "Usage limit reached" here',
        "API Error: 400 tool_use ids must be unique",
    ],
}
CASES = [(text, *verdict) for verdict, texts in FAILURES.items() for text in texts]


@pytest.mark.parametrize(("text", "kind", "scope"), CASES)
def test_wording_of_a_failed_run(text, kind, scope):
    assert judge(text + "\n", 1) == (kind, scope, None)
    assert judge(stream(failure(text)), 1) == (kind, scope, None)


def test_no_wording_counts_in_a_successful_run():
    assert {judge(text + "\n", 0)[0] for text, kind, _ in CASES if kind != "max_turns"} == {"ok"}


@pytest.mark.parametrize(
    "text",
    [
        "Weekly usage exhausted. Resets at 2pm.",
        "You've maxed out your session. Try again at 2pm.",
        "Rate limit reached for your plan; resets in 3 hours",
        "Time for a break · resets 2pm (UTC)",
        "Usage limit reached.\nYour limit will reset at 2pm (UTC).",
        "Usage limit reached. It will reset at 11pm\n   (Asia/Tokyo).",
        "You've hit your monthly spend limit\n· your session limit resets 2pm (UTC)",
        f"I have started on it.\n\n{LIMIT}\nhook: connection refused",
    ],
)
def test_reset_belongs_to_its_message(text):
    assert judge(text, 1) == ("limit", "all", LIMIT_RESET)


def test_error_after_a_partial_answer_outranks_the_answer():
    assert judge(f"The log says:\n{LIMIT}\nAPI Error: Connection lost.\n", 1)[0] == "transient"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (LIMIT, "limit"),
        ("Not logged in · Please run /login", "auth"),
        ("Half an answer\nAPI Error: 529 Overloaded", "transient"),
        ("Execution error", "killed"),
        ("Usage limit reached banner is fixed.", "ok"),
        (f"It now accepts this line:\n{LIMIT}", "ok"),
        ("Temporary files are gone.", "ok"),
    ],
)
def test_without_an_exit_code_only_a_bare_message_counts(text, kind):
    assert judge(text, None)[0] == kind


@pytest.mark.parametrize("unit", ["hit your ", "a ", "resets 1 ", "(", "\x1b[", "model disk ", "'"])
def test_repetitive_lines_are_read_to_the_end(unit):
    lines = "".join(f"{number} {unit * 1000}\n" for number in range(8))
    assert read(f"{LIMIT}\n\n{lines}", 1)[0].kind == "limit"
