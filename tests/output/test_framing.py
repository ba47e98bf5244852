"""Any format, in any chunks, with anything around it."""

import json
import tracemalloc
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from awayrun.engines.claude.reader import OutputReader
from awayrun.engines.framing import MAX_NESTED_STRING_CHARS, Abridger
from support.output import (
    INIT,
    LIMIT,
    LIMIT_RESET,
    NOW,
    assistant,
    compact,
    failure,
    judge,
    read,
    result,
    stream,
    tool_result,
    tool_use,
)

LIMITED = ("limit", "all", LIMIT_RESET)
MB = 1024 * 1024
FORMATS = {
    "stream": lambda events: stream(*events),
    "spaced stream": lambda events: "\n".join(map(json.dumps, events)),
    "json": lambda events: compact(events[-1]),
    "pretty json": lambda events: json.dumps(events[-1], indent=2),
    "array": compact,
    "pretty array": lambda events: json.dumps(events, indent=2),
}
JUNK = ["", "\ufeff", "Welcome!\n", "[info] up\n", '{"cut": "of\n', '{"a":\n', "{\n", "\x1b[?25l"]


@pytest.mark.parametrize("render", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("chunk", [None, 1, 13])
def test_junk_before_the_events_changes_nothing(render, chunk):
    for junk in JUNK:
        for newline in ("\n", "\r\n"):
            good = junk + render([INIT, tool_result(LIMIT), result("完了")])
            outcome, facts = read(good.replace("\n", newline), None, chunk=chunk)
            assert (outcome.kind, facts.text) == ("ok", "完了"), junk
            bad = junk + render([INIT, failure(LIMIT)])
            assert judge(bad.replace("\n", newline), 1, chunk=chunk) == LIMITED, junk


@pytest.mark.parametrize(
    "between",
    [b"\xff\xfe\x00", b'{"type":"new"}', b'{"type":[]}', b"[1]", b'{"a":' + b"[" * 5000, b"null"],
    ids=range(6),
)
def test_odd_lines_between_events(between):
    output = stream(INIT).encode() + between + b"\n" + stream(failure(LIMIT)).encode()
    assert judge(output, 1) == LIMITED


@pytest.mark.parametrize("render", FORMATS.values(), ids=FORMATS)
def test_events_far_over_a_megabyte(render):
    big = 'é\\"\n}' * (MB // 4)
    last = result(big, dense=[{}] * 100_000, structured_output={"status": "done"}, num_turns=1)
    events = [INIT, assistant(tool_use("Write", content=big)), tool_result(big), last]
    outcome, facts = read(render(events), None, chunk=50_001)
    assert (outcome.kind, facts.answer, facts.turns) == ("ok", {"status": "done"}, 1)
    assert facts.text and big.startswith(facts.text)


@pytest.mark.parametrize("cut", ['"' + "x" * MB, "[" + "1," * MB], ids=["string", "list"])
def test_event_after_a_large_one_that_was_cut_off(cut):
    assert judge('{"type":"assistant","x":' + cut + "\n" + stream(failure(LIMIT)), 1) == LIMITED


@given(st.text('a\\"é\n😀', max_size=12), st.integers(1, 9))
def test_abridged_string_is_never_cut_inside_an_escape(ending, step):
    source = json.dumps({"in": ["a" * (MAX_NESTED_STRING_CHARS - 9) + ending], "last": 1})
    abridger, at = Abridger(), 0
    for end in range(len(source) - 60, len(source) + step, step):
        at = abridger.feed(source[:end], at)
    assert json.loads(abridger.text())["last"] == 1


@pytest.mark.parametrize("before", [0, 10_000])
def test_limit_followed_by_much_other_output(before):
    noise = "test 12: rate limit reached, as expected\n"
    assert judge(noise * before + LIMIT + "\n" + noise * 30_000, 1, chunk=4096) == LIMITED


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "plain text\n"),
        ("", "x"),
        ("", " "),
        ('{"result":"', "x\\n"),
        ('{"type":"user","x":"', "x"),
        ("[", compact(assistant({"text": "x" * 2000})) + ","),
    ],
    ids=range(6),
)
def test_memory_does_not_grow_with_the_output(start, unit):
    reader = OutputReader()
    chunk = (unit * (60_000 // len(unit))).encode()
    tracemalloc.start()
    reader.feed(start.encode())
    for _ in range(8 * MB // len(chunk)):
        reader.feed(chunk)
        reader.feed_stderr(chunk)
    reader.finish(0, NOW, UTC)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * MB


@pytest.mark.parametrize("chunk", [None, 1])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_on_either_side_of_an_event_stays_on_separate_lines(newline, chunk):
    output = newline.join(['{"not": "an event"}', compact(INIT), LIMIT])
    assert judge(output, 1, chunk=chunk) == LIMITED


@pytest.mark.parametrize("punctuation", ["[]\n[]\n", "[\n", " \n", ",", "]\n,\n"])
def test_punctuation_between_text_and_an_event_is_text_in_any_chunks(punctuation):
    output = "Hello\n" + punctuation + stream({"type": "rate_limit_event"})
    assert len({read(output, 0, chunk=chunk)[1].text for chunk in (None, 1, 2, 7)}) == 1


@pytest.mark.parametrize("chunk", [None, 1])
def test_text_after_an_array_of_odd_objects_and_events_starts_a_line(chunk):
    output = '[{"not": "an event"},' + compact(INIT) + "\n" + LIMIT
    assert judge(output, 1, chunk=chunk) == LIMITED
