"""How events are stored in the journal, and read back."""

import json
from typing import get_args

import pytest

from awayrun.errors import OperatorError
from awayrun.night import events
from awayrun.night.events import Event, RowResult, from_line, to_line
from awayrun.night.journal import read_state
from awayrun.outcomes import Missing
from awayrun.system.files import SystemFiles


def filled(kind, with_optional):
    """Return an event in which each field has a value of its own."""
    values = {name: f"the {name}" for name in kind._fields}
    values |= {"missing": Missing("jq", "install it", "--setup"), "ran_dry": True}
    if "result" in kind._fields:
        values["result"] = filled(RowResult, with_optional)
    wanted = [n for n in kind._fields if with_optional or n not in kind._field_defaults]
    return kind(**{name: values[name] for name in wanted})


def stored(event):
    return json.loads(json.dumps(to_line(5, event)))


@pytest.mark.parametrize("with_optional", [True, False])
@pytest.mark.parametrize("kind", get_args(Event))
def test_every_event_is_read_back_as_it_was_written(kind, with_optional):
    event = filled(kind, with_optional)
    if kind is events.Closing:
        event = event._replace(ran_dry=with_optional)  # The watchdog always says which.
    read = from_line(stored(event))
    assert (type(read), read) == (kind, event)


def test_a_launch_at_the_machines_first_instant_keeps_its_elapsed_time():
    assert from_line(stored(events.Spawned(1, "pid", 0.0))).elapsed == 0


def test_an_exit_code_of_zero_is_stored_and_an_empty_default_is_not():
    assert stored(events.Ended(1, "ok", 0, exit_code=0)) == {
        "v": 1,
        "t": 5,
        "event": "ended",
        "iteration": 1,
        "kind": "ok",
        "seconds": 0,
        "exit_code": 0,
    }


@pytest.mark.parametrize(
    ("reason", "ran_dry"), [("queue empty (done 1)", True), ("hard stop", False)]
)
def test_a_closing_of_the_first_release_says_in_words_whether_the_queue_ran_dry(reason, ran_dry):
    assert from_line({"event": "closing", "reason": reason, "exit_status": 0}).ran_dry is ran_dry


@pytest.mark.parametrize(
    ("line", "cause"),
    [({"event": "setled"}, "no event called 'setled'"), ({"event": "swept"}, "count")],
)
def test_an_unknown_or_incomplete_event_is_refused_with_file_and_line(tmp_path, line, cause):
    path = tmp_path / "journal.jsonl"
    lines = [stored(events.Revived()), {"v": 1, "t": 6, **line}]
    path.write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    with pytest.raises(OperatorError, match=rf"journal\.jsonl:2: .*{cause}"):
        read_state(SystemFiles(), str(path))
