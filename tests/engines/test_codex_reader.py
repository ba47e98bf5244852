import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from awayrun.engines import answers
from awayrun.engines.codex.quota import Quota
from awayrun.engines.codex.reader import OutputReader
from awayrun.engines.codex.rollout import Position, Rollout
from awayrun.outcomes import RunFacts
from awayrun.system.files import SystemFiles
from awaysim.codex.stream import FAILURES, Stream, rollout_path
from support.codex import RECORDINGS

NOW, NINE_PM = 1798914152, 1798923600  # The first is 18:22 UTC on 2 January 2027.
THREAD = "01a2d7a3-75a7-7ac3-aeba-c64f3ae174e8"
BANNER = f"OpenAI Codex v0.177.4\n--------\nsession id: {THREAD}\n--------\nuser\nDo it.\n"
HIT = "You\u2019ve hit your usage limit"


def judged(stdout, stderr="", code=1, now=NOW, zone=UTC, reader=None):
    reader = reader or OutputReader()
    data = stdout.encode()
    for start in range(0, len(data), 97):
        reader.feed(data[start : start + 97])
    reader.feed_stderr(stderr.encode())
    return reader.finish(code, now, zone), reader.facts


def failing(message):
    stream = Stream(THREAD, "", "")
    return stream.init(False) + stream.failure(FAILURES["limit"]._replace(text=message))


@pytest.mark.parametrize("knows_exit", [True, False])
@pytest.mark.parametrize("name", RECORDINGS)
def test_each_recording_gives_its_kind_and_reset(name, knows_exit):
    run = RECORDINGS[name]
    code = run["exit_code"] if knows_exit else None
    outcome, _ = judged(run["stdout"], run["stderr"], code, run["recorded_at"], ZoneInfo(run["tz"]))
    assert {key: getattr(outcome, key) for key in run["expect"]} == run["expect"]


LIMITS = [
    ("You've hit your usage limit. Try again at 9:00 PM.", "all", NINE_PM),
    (f"{HIT}. Send a request to your admin or try again at 9:00\u202fpm.", "all", NINE_PM),
    (f"{HIT}. Out of credits? Try again at 5:00 PM, or try again at 9:00 PM.", "all", NINE_PM),
    (f"{HIT}. Try again at 12:05 AM.", "all", NINE_PM - 21 * 3600 + 300),
    (f"{HIT}. Try again at Feb 1st, 2027 12:00 PM.", "all", NINE_PM + 30 * 86400 - 9 * 3600),
    (f"{HIT}. Try again at Feb 31st, 2027 12:00 PM.", "all", None),
    (f"{HIT}. Try again in 2 days 1 hour 5 minutes.", "all", NOW + 2 * 86400 + 3900),
    (f"{HIT}. Try again in less than a minute.", "all", NOW + 60),
    (
        f"{HIT} for GPT-6.2 Sol. Switch to another model now, or try again later.",
        "gpt-6.2-sol",
        None,
    ),
]
OTHERS = {
    "billing": [
        "Your workspace is out of credits. Add credits to continue.",
        "You hit your spend cap set by the owner of your workspace. Ask an owner.",
        "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
        "Your API project has reached its spend limit.",
        "unexpected status 402 Payment Required: {}, url: https://example.com",
    ],
    "auth": [
        "unexpected status 403 Forbidden: no, url: https://example.com",
        "exceeded retry limit, last status: 401 Unauthorized",
        "Your authentication session could not be refreshed automatically.",
    ],
    "transient": [
        "rate limit exceeded: Quota exceeded for tokens per minute. Try again in 2s.",
        "unexpected status 502 Bad Gateway: sign in again, url: https://example.com",
        "Selected model is at capacity. Please try a different model.",
        "stream disconnected before completion: connection reset",
        "Connection failed: error sending request",
    ],
    "context": ['{"error": {"code": "context_length_exceeded"}}'],
    "usage_error": [
        "The model `nope` does not exist or you do not have access to it.",
        "This request has been flagged for possible cybersecurity risk.",
        '{\n  "error": {"message": "Invalid value: timed out"}\n}',
    ],
    "error": ["Something new"],
}
WORDINGS = [(text, "limit", *rest) for text, *rest in LIMITS]
WORDINGS += [(text, kind, None, None) for kind, texts in OTHERS.items() for text in texts]


@pytest.mark.parametrize(("message", "kind", "scope", "reset"), WORDINGS)
def test_other_wordings_are_read_in_each_form(message, kind, scope, reset):
    text = f"{BANNER}ERROR: {message}\nERROR: {message}\ntokens used\n1,600\n"
    for form in ((failing(message), ""), ("", text), (text, ""), ("", text.replace("\n", "\r\n"))):
        outcome, _ = judged(*form)
        assert (outcome.kind, outcome.scope, outcome.resets_at) == (kind, scope, reset)


@pytest.mark.parametrize(
    ("stderr", "kind"),
    [
        (f"{BANNER}exec\ncat log\n succeeded in 0ms:\nERROR: {HIT}.\n\n", "killed"),
        (f"{BANNER}ERROR: Reconnecting... 2/5 (Connection failed)\n", "killed"),
        (f"{BANNER}exec\nls\na\n\nERROR: {HIT}.\nERROR: {HIT}.\n\n\n", "limit"),
        (f"{BANNER}ERROR: {HIT}.\n\n", "limit"),
        ("Reading prompt from stdin...\n", "killed"),
        ("Error: unknown configuration field `foo` for -c/--config.\n", "usage_error"),
        ("Error loading config.toml:\nbad\n", "usage_error"),
        ("Not inside a trusted directory and --skip-git-repo-check was not.\n", "usage_error"),
        ("node: cannot find the module\n", "error"),
    ],
)
def test_a_run_without_a_verdict(stderr, kind):
    assert judged("", stderr)[0].kind == kind


@pytest.mark.parametrize(("code", "kind"), [(1, "error"), (2, "usage_error"), (137, "killed")])
def test_the_exit_status_decides_where_the_words_do_not(code, kind):
    assert judged("", "unexpected argument\n", code)[0].kind == kind


def test_a_reset_in_plain_output_is_in_the_operators_zone():
    stderr = f"{BANNER}ERROR: {HIT}. Try again at 9:00 PM.\n"
    outcome, _ = judged("", stderr, zone=ZoneInfo("America/New_York"))
    assert outcome.resets_at == NINE_PM + 5 * 3600


def test_an_hour_that_comes_twice_is_the_one_still_to_come():
    zone = ZoneInfo("America/New_York")
    now = datetime(2027, 11, 7, 1, 50, tzinfo=zone).timestamp()
    outcome, _ = judged(failing(f"{HIT}. Try again at 1:20 AM."), now=now, zone=zone)
    assert outcome.resets_at == now + 1800


def test_the_facts_follow_the_stream():
    reader, seen = OutputReader(), []
    for line in RECORDINGS["ok-tools-stream"]["stdout"].splitlines(keepends=True):
        reader.feed(line.encode())
        seen.append((reader.facts.activity, reader.facts.awaits_command, reader.facts.has_result))
    assert ("Edit: /home/user/lane/note.txt", False, False) in seen
    assert ("Bash: cat note.txt", True, False) in seen
    facts = reader.facts
    assert seen[-1][1:] == (False, True)
    assert (facts.session_id, facts.turns, facts.tokens, facts.text) == (THREAD, 4, 4800, "Done.")
    assert (facts.token_cost_usd, facts.session_cost_usd, facts.own_cost_usd) == (0, None, None)


def test_a_session_that_is_gone_is_noticed():
    assert judged("", RECORDINGS["resume-unknown-session-stream"]["stderr"])[1].session_is_gone


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"status": "done", "summary": "s", "check": None}, {"status": "done", "summary": "s"}),
        ({"status": "finished", "summary": "s"}, None),
        ({"status": "done", "summary": None}, None),
        ({"status": "done", "summary": "s", "sources": [1]}, None),
        ({"status": "done", "summary": "s", "findings": [{"where": "a"}]}, None),
    ],
)
def test_an_answer_counts_only_if_it_fits(given, kept):
    stream, reader = Stream(THREAD, "", ""), OutputReader(answers.strict(answers.WORK_SCHEMA))
    outcome, facts = judged(stream.success("", given) + stream.totals(0, 0, 1, ()), reader=reader)
    assert (outcome.kind, facts.answer) == ("ok", kept)


def test_a_progress_message_of_a_failed_run_is_no_answer():
    assert judged(RECORDINGS["schema-then-limit-stream"]["stdout"])[1].answer is None


class Following:
    def __init__(self, home, start=None, has_credits=False):
        self.files, self.path = SystemFiles(), rollout_path(str(home), THREAD)
        self.stream = Stream(THREAD, "", "")
        rollout = Rollout(self.files, f"{home}/.codex", start or Position(), has_credits)
        self.reader = OutputReader(None, rollout)
        self.reader.feed(self.stream.init(False).encode())

    def add(self, text):
        self.files.append(self.path, text.encode())
        self.reader.feed(b"")
        return self.reader.facts

    def respond(self, short, weekly=0.1, has_credits=True):
        self.stream.response(1, 0.01)
        windows = {"five_hour": (short, NINE_PM), "seven_day": (weekly, NINE_PM + 86400)}
        return self.add(self.stream.token_count(windows, has_credits))

    def recorded(self, name):
        run = RECORDINGS[name]
        self.add("".join(json.dumps(line) + "\n" for line in run["observed"]["rollout_tail"]))
        return judged(run["stdout"].partition("\n")[2], reader=self.reader)


def test_the_rollout_gives_windows_and_credits(home):
    _, facts = Following(home).recorded("ok-using-credits-stream")
    assert facts.windows == {"five_hour": (1, NINE_PM), "seven_day": (0.6, 1799258400)}
    assert (facts.nears_overage, facts.overage_ends_at) == (True, NINE_PM)


@pytest.mark.parametrize(
    "keys", [("limit_id", "used_percent", "resets_at"), ("limitId", "usedPercent", "resetsAt")]
)
def test_one_models_window_is_not_taken_for_the_accounts(keys):
    limit, used, reset = keys
    quota, facts = Quota(), RunFacts()
    quota.take({limit: "codex", "primary": {used: 10, reset: NINE_PM}})
    quota.take({limit: "codex_sol", "primary": {used: 80, reset: NINE_PM}})
    quota.fill(facts)
    assert facts.windows == {"five_hour": (0.1, NINE_PM)}


def test_with_both_windows_spent_the_later_reset_counts(home):
    outcome, facts = Following(home).recorded("limit-both-windows-stream")
    assert (outcome.resets_at, facts.nears_overage) == (1799258400, False)


@pytest.mark.parametrize(
    ("readings", "has_credits", "ends_at"),
    [
        ([(0.93,), (0.94,)], True, None),
        ([(0.94,), (0.95,)], True, NINE_PM),
        ([(0.70,), (0.82,)], True, NINE_PM),  # Two more such responses would pass 100%.
        ([(0.2, 0.97)], True, NINE_PM + 86400),
        ([(0.98,), (0.99,)], False, None),
    ],
)
def test_credits_are_announced_before_they_are_spent(home, readings, has_credits, ends_at):
    run = Following(home)
    for reading in readings:
        facts = run.respond(*reading, has_credits=has_credits)
    assert (facts.nears_overage, facts.overage_ends_at) == (bool(ends_at), ends_at)
    assert facts.turns == len(readings)


@pytest.mark.parametrize("has_credits", [True, False])
def test_credits_are_not_risked_on_a_run_whose_quota_cannot_be_seen(home, has_credits):
    run = Following(home, has_credits=has_credits)
    for number in range(6):
        run.reader.feed(run.stream.response(number, 0.01).encode())
    assert (run.reader.facts.nears_overage, run.reader.facts.turns) == (has_credits, 6)


def test_a_resumed_run_counts_only_its_own_part(home):
    first = Following(home)
    each = first.respond(0.99).tokens
    second = Following(home, Rollout(first.files, f"{home}/.codex").end_of(THREAD))
    assert (second.reader.facts.nears_overage, second.reader.facts.tokens) == (False, 0)
    second.stream = first.stream
    facts = second.respond(0.01)
    assert (facts.turns, facts.tokens, facts.nears_overage) == (1, each, False)


def test_a_rollout_may_hold_anything_and_arrive_in_parts(home):
    run = Following(home)
    line = run.stream.token_count({"five_hour": (0.5, NINE_PM)}, False)
    run.add(f'{"x" * 3_000_000}\n["token_count"]\n{{"payload":"token_count\n{line[:50]}')
    assert run.add(line[50:]).windows == {"five_hour": (0.5, NINE_PM)}
