from awayrun.engines.answers import Answer, NewRow, bounded, read_answer


def test_every_field_of_an_answer_is_read():
    cells = {"item": "i", "check": "c", "tier": 1, "agent": "mechanical-worker"}
    given = {
        **{name: name[0] for name in ("status", "summary", "question", "follow_on", "verdict")},
        "decisions": [{"decision": "d", "undo": "u"}],
        "findings": [{"where": "a.py", "what": "slow"}],
        "sources": ["x"],
        "rows": [cells | {"scope": ["src"], "default": "no"}],
        "proposals": [{"title": "t", "body": "b"}],
    }
    assert read_answer(given) == Answer(
        *"ssqfv",
        decisions=(("d", "u"),),
        findings=(("a.py", "slow"),),
        sources=("x",),
        rows=(NewRow(*cells.values(), ("src",), "no"),),
        proposals=(("t", "b"),),
    )


def test_a_malformed_answer_keeps_what_is_usable_and_earns_no_trust():
    given = {
        "status": 7,
        "summary": " a\0b\ud800 ",
        "decisions": ["text", {}, {"undo": "u"}],
        "findings": 3,
        "sources": "one",
        "rows": [{"tier": "1", "agent": "project", "scope": [1, "", "src"]}],
    }
    assert read_answer(given) == Answer(
        summary="ab?",
        decisions=(("", "u"),),
        rows=(NewRow("", "", 2, "stream-worker", ("src",), ""),),
    )


def test_an_answer_is_bounded_in_length_breadth_and_depth():
    assert bounded(["x" * 4001] * 51) == ["x" * 4000] * 50
    assert len(bounded(dict.fromkeys(range(51)))) == 50
    assert bounded([[[[1, [2], {}]]]]) == [[[[1, None, None]]]]
    assert bounded({1: {2: {3: {4: {}}}}}) == {1: {2: {3: {4: None}}}}
