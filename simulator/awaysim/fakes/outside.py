"""When things happen to a night from outside, and those that go alike in memory and for real."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from awayrun.core.breaker import Breaker
from awaysim.fakes.agenda import Agenda
from awaysim.scenario.forms import write_duration
from awaysim.scenario.model import Event, QueueRow
from awaysim.scenario.queue_text import given_cells, with_cells, with_row, without_row
from awaysim.scenario.setup import Calendar


class Outside(ABC):
    """Each action of the format is the method of that name, with an underscore before it.

    One that can be over returns what undoes it.
    """

    def __init__(self, events: Sequence[Event], calendar: Calendar, agenda: Agenda) -> None:
        self.timed: list[Event] = []  # Those that have their time, and have not come or ended.
        self.untriggered = [event for event in events if event.at is None]
        self.changes = 0
        self._agenda, self._zone = agenda, calendar.zone
        for event in events:
            if event.at is not None:
                self._schedule(calendar.moment(event.at), event, partial(self._do, event))

    def on_line(self, line: str) -> None:
        self._trigger(lambda event: bool(event.after) and event.after in line)

    def _trigger(self, is_due: Callable[[Event], bool]) -> None:
        due = list(filter(is_due, self.untriggered))
        self.untriggered = [event for event in self.untriggered if event not in due]
        for event in due:
            if event.delay:
                self._schedule(self._agenda.now + event.delay, event, partial(self._do, event))
            else:
                self._do(event)

    def _schedule(self, when: float, event: Event, action: Callable[[], object]) -> None:
        def fall_due() -> None:
            self.timed.remove(event)
            self.changes += 1
            action()

        self.timed.append(event)
        self._agenda.at(when, fall_due)

    def _do(self, event: Event) -> None:
        def end() -> None:
            self._note(f"{event.do} is over")
            undo()

        self.changes += 1
        self._note(_describe(event))
        undo = getattr(self, f"_{event.do}")(event)
        if undo and event.lasts is not None:
            self._schedule(self._agenda.now + event.lasts, event, end)

    @abstractmethod
    def _note(self, text: str) -> None: ...

    @abstractmethod
    def _edit_queue(self, event: Event, change: Callable[[bytes], bytes]) -> None: ...

    @abstractmethod
    def _update_breaker(self, change: Callable[[Breaker], None]) -> None: ...

    def _suspend(self, event: Event) -> None:
        self._agenda.suspend(event.lasts or 0)

    def _step_clock(self, event: Event) -> None:
        self._agenda.step_clock(event.by)

    def _add_row(self, event: Event) -> None:
        self._edit_queue(event, partial(with_row, row=_row(event), zone=self._zone))

    def _edit_row(self, event: Event) -> None:
        row = _row(event)
        self._edit_queue(event, lambda data: with_cells(data, row.id, given_cells(row), self._zone))

    def _remove_row(self, event: Event) -> None:
        self._edit_queue(event, partial(without_row, row_id=_row(event).id, zone=self._zone))

    def _open_breaker(self, event: Event) -> None:
        self._update_breaker(lambda breaker: breaker.open_by_hand(event.lasts or 0, "by hand"))

    def _reset_breaker(self, event: Event) -> None:
        self._update_breaker(Breaker.reset)


def _row(event: Event) -> QueueRow:
    return event.row or QueueRow()


def _describe(event: Event) -> str:
    words = [event.do, _row(event).id, event.path, *event.files]
    words.append(f"by {write_duration(event.by)}" if event.by else "")
    words.append(f"for {write_duration(event.lasts)}" if event.lasts else "")
    return " ".join(filter(None, words))
