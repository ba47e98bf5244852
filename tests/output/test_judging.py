"""How fields, exit codes and stderr combine."""

import pytest

from support.output import (
    INIT,
    LIMIT,
    LIMIT_RESET,
    NOW,
    assistant,
    compact,
    failure,
    judge,
    quota,
    read,
    result,
    stream,
    tool_result,
)
from support.programs import modules_loaded_by

ABORTED = failure("", subtype="error_during_execution", terminal_reason="aborted_streaming")
HOUR, WEEK = NOW + 3600, NOW + 7 * 86400


@pytest.mark.parametrize(
    ("after", "exit_code"), [([], 143), ([], -9), ([ABORTED], 0), ([INIT, ABORTED], None)]
)
def test_ending_a_lingering_process_keeps_its_result(after, exit_code):
    outcome, facts = read(stream(INIT, result("First."), *after), exit_code)
    assert (outcome.kind, facts.text) == ("ok", "First.")
    assert judge(stream(INIT, failure(LIMIT), *after), exit_code)[0] == "limit"


@pytest.mark.parametrize(("after", "exit_code"), [([], 143), ([ABORTED], 0), ([], None)])
def test_work_cut_short_after_a_result_is_killed(after, exit_code):
    assert judge(stream(INIT, result(), assistant(), *after), exit_code)[0] == "killed"


@pytest.mark.parametrize("lone", [{"type": "result"}, {"result": "hi", "is_error": False}])
def test_minimal_result_is_enough(lone):
    outcome, facts = read(compact(lone), None)
    assert (outcome.kind, facts.has_result) == ("ok", True)


def test_answer_that_quotes_a_failed_result():
    assert judge(f"It printed:\n```json\n{stream(failure(LIMIT))}```\n", 0)[0] == "ok"
    assert judge(f"It printed:\n{stream(failure(LIMIT))}", 0)[0] == "ok"


def test_banner_does_not_hide_an_interruption():
    assert judge(f"Welcome!\n{stream(ABORTED)}Goodbye!\n", 0)[0] == "killed"


def test_words_in_tool_results_and_messages_never_count():
    output = stream(INIT, tool_result(LIMIT), assistant({"type": "text", "text": LIMIT}))
    assert judge(output, 1)[0] == "error"


def test_fields_outrank_words():
    assert judge(stream(failure(LIMIT, api_error="connection_failed")), 1)[0] == "transient"
    unheard_of = failure("Pause.", api_error="usage_limit_reached")
    assert judge(stream(unheard_of), 1) == ("limit", "all", None)


@pytest.mark.parametrize(
    ("claim", "resets_at", "spent", "expected"),
    [
        ("five_hour", HOUR, {"seven_day": WEEK}, ("all", WEEK)),
        ("five_hour", HOUR, {"seven_day_opus": WEEK}, ("all", HOUR)),
        ("seven_day_opus", WEEK, {"five_hour": HOUR}, ("opus", WEEK)),
        ("seven_day_opus", HOUR, {"seven_day": WEEK}, ("all", WEEK)),
        ("overage", WEEK, {"five_hour": HOUR}, ("all", HOUR)),
        ("five_hour", HOUR * 1000, {}, ("all", HOUR)),
    ],
)
def test_several_spent_windows(claim, resets_at, spent, expected):
    windows = {name: {"status": "rejected", "resetsAt": reset} for name, reset in spent.items()}
    event = quota(
        status="rejected", rateLimitType=claim, resetsAt=resets_at, unifiedWindows=windows
    )
    assert judge(stream(event, failure("No.", api_error_status=429)), 1) == ("limit", *expected)


def test_subagents_limit_does_not_explain_an_outage():
    event = quota(status="rejected", rateLimitType="seven_day_opus", resetsAt=WEEK)
    assert judge(stream(event, failure("API Error: 502")), 1) == ("transient", None, None)


def test_limit_whose_result_was_never_printed():
    message = assistant({"text": LIMIT}) | {"is_api_error_message": True}
    assert judge(stream(INIT, message), 143) == ("limit", "all", LIMIT_RESET)


def test_guards_refusal_is_transient():
    line = "CLAUDE_QUOTA_CIRCUIT_OPEN reason=usage limit reached remaining=60s"
    assert read("", 75, line + "\n")[0] == ("transient", line, None, None)


def test_crash_gives_the_last_meaningful_line():
    trace = "starting\nTypeError: x is null\n    at run (cli.js:1:2)\n}\n\nNode.js v22.1.0\n"
    assert read(stream(INIT), 1, trace)[0][:2] == ("error", "TypeError: x is null")
    assert read(stream(INIT), -6, trace)[0][:2] == ("killed", "TypeError: x is null")
    assert read("", 3)[0][:2] == ("error", "Failed (exit 3)")


@pytest.mark.parametrize("repeats", [1, 50_000])
def test_stderr_is_never_cut_inside_a_character(repeats):
    reason = read("", 1, "予期しない失敗" * repeats, chunk=1000 if repeats > 1 else 1)[0].reason
    assert set(reason) - {"…"} == set("予期しない失敗")


def test_reason_cannot_drive_a_terminal():
    assert read("", 1, "\x1b[31mboom\x1b[0m\x07\x9b!")[0].reason == "boom !"


def test_success_loads_no_wording():
    loaded = modules_loaded_by(
        "from awayrun.engines.claude.reader import OutputReader; r = OutputReader();"
        f"r.feed({stream(INIT, result(LIMIT)).encode()!r}); r.finish(0, 0, None)"
    )
    assert (
        not {
            "zoneinfo",
            "datetime",
            "awayrun.engines.claude.wording",
            "awayrun.engines.claude.resets",
        }
        & loaded
    )
