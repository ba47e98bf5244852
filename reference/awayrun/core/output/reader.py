"""Read one run's output as it arrives, in constant memory, and judge it at the end."""

import codecs
from typing import TYPE_CHECKING

from awayrun.core.claude.outcome import Outcome, RunFacts
from awayrun.core.output.events import SESSION_IS_GONE, EventLog, parse_answer
from awayrun.core.output.excerpt import Excerpt
from awayrun.core.output.framing import Framer
from awayrun.core.output.judging import EndedRun, judge

if TYPE_CHECKING:
    from datetime import tzinfo

SLICE_BYTES = 64 * 1024

_Decoder = codecs.getincrementaldecoder("utf-8")


class OutputReader:
    def __init__(self) -> None:
        self.facts = RunFacts()  # Kept current as whole events arrive.
        self._events = EventLog(self.facts)
        self._text = Excerpt()
        self._stderr = Excerpt()
        self._framer = Framer(self._events.take, self._text.add, self._events.commands.take_result)
        self._stdout_decoder = _Decoder("replace")
        self._stderr_decoder = _Decoder("replace")

    def feed(self, chunk: bytes) -> None:
        for start in range(0, len(chunk), SLICE_BYTES):
            self._framer.feed(self._stdout_decoder.decode(chunk[start : start + SLICE_BYTES]))

    def feed_stderr(self, chunk: bytes) -> None:
        for start in range(0, len(chunk), SLICE_BYTES):
            self._stderr.add(self._stderr_decoder.decode(chunk[start : start + SLICE_BYTES]))

    def finish(self, exit_code: int | None, now: float, zone: "tzinfo") -> Outcome:
        """With no exit code the output alone decides. `zone` is for resets that name none."""
        self._framer.close()
        text = self._text.text().removeprefix("\ufeff")
        stderr = self._stderr.text()
        outcome = judge(EndedRun(self._events, text, stderr, exit_code, now, zone))
        facts = self.facts
        if not facts.has_result and not self._events.has_started:
            facts.text = text.strip()
            if outcome.kind == "ok":
                facts.answer = parse_answer(facts.text)
        facts.session_is_gone |= outcome.kind == "usage_error" and SESSION_IS_GONE in outcome.reason
        return outcome
