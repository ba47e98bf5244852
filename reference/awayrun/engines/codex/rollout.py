"""Follows a session's rollout file, the only place where a run states its windows and tokens."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from awayrun.engines.codex.quota import Quota
from awayrun.engines.output import mapping, number, parse_answer
from awayrun.ports import Files

CHUNK_BYTES = 1 << 20  # A longer line is skipped. Those that we read are short.


def rollout_pattern(session: str) -> str:
    return f"sessions/*/*/*/rollout-*-{session}.jsonl"


class Position(NamedTuple):
    """Where a run starts in the file. A resumed run appends, and its token counts go on."""

    offset: int = 0
    tokens: int = 0


class Rollout:
    def __init__(
        self, files: Files, folder: str, start: Position | None = None, has_credits: bool = False
    ) -> None:
        """`has_credits` is whether the account was last known to have purchased credits."""
        self._files, self._folder, self.path = files, folder, ""
        self.start, self.has_credits = start or Position(), has_credits
        self._offset, self.tokens = self.start
        self.responses = 0
        self.quota = Quota()

    def end_of(self, session: str) -> Position:
        self.catch_up(session)
        return Position(self._offset, self.tokens)

    def catch_up(self, session: str) -> None:
        with suppress(OSError):  # The reader notices if it stays without readings.
            if not self.path:
                found = self._files.matching(self._folder, rollout_pattern(session))
                self.path = found[-1] if found else ""
            for line in self._new_lines():
                if b'"token_count"' in line:
                    self._take(line.decode(errors="replace"))

    def _new_lines(self) -> Iterator[bytes]:
        while self.path and (chunk := self._files.read(self.path, self._offset, CHUNK_BYTES)):
            whole = chunk.rfind(b"\n") + 1
            if not whole and len(chunk) < CHUNK_BYTES:
                return
            self._offset += whole or len(chunk)
            yield from chunk[:whole].splitlines()

    def _take(self, line: str) -> None:
        payload = mapping(mapping(parse_answer(line)).get("payload"))
        if payload.get("type") != "token_count":
            return
        self.quota.take(mapping(payload.get("rate_limits")))
        usage = mapping(mapping(payload.get("info")).get("total_token_usage"))
        # A refusal repeats the last count.
        if (total := int(number(usage.get("total_tokens")) or 0)) > self.tokens:
            self.tokens = total
            self.responses += 1
