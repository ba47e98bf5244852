"""Messages that some channel has yet to take, one file each."""

import json
import os
import time
from typing import NamedTuple

from awayrun.core.breaker.holds import moment
from awayrun.stores.layout import OUTBOX_FOLDER
from awayrun.system.files import SystemFiles

MAX_MESSAGES = 100
MAX_FINISHED_KEYS = 20
MAX_AGE_SECONDS = 7 * 86_400


class Message(NamedTuple):
    title: str
    body: str
    at: float
    delivered: tuple[str, ...] = ()  # The keys of the channels that have it.
    tries: int = 0
    tried_at: float = 0
    trouble: str = ""  # Why the latest try failed.
    key: str = ""


class Outbox:
    def __init__(self, home: str) -> None:
        self.folder = f"{home}/{OUTBOX_FOLDER}"
        self.lock = f"{self.folder}.lock"  # Held by whoever is delivering.
        self._finished = f"{self.folder}.finished"
        self._files = SystemFiles()

    def add(self, message: Message) -> None:
        if message.key and self._has_had(message.key):
            return
        names = self._names()
        # A coarse clock may give two messages the same time; their order must still hold.
        number = max([time.time_ns(), *(int(name[:20]) + 1 for name in names[-1:])])
        self.put(f"{number:020d}-{os.getpid()}.json", message)
        for name in names[: 1 - MAX_MESSAGES]:
            self.remove(name)

    def put(self, name: str, message: Message) -> None:
        self._files.write(f"{self.folder}/{name}", json.dumps(message._asdict()).encode())

    def finish(self, name: str, message: Message) -> None:
        if message.key:
            keys = [*self._finished_keys(), message.key][-MAX_FINISHED_KEYS:]
            self._files.write(self._finished, "\n".join(keys).encode())
        self.remove(name)

    def remove(self, name: str) -> None:
        self._files.remove(f"{self.folder}/{name}")

    def messages(self) -> dict[str, Message]:
        """By file name, oldest first. Those that are too old or unreadable are dropped."""
        messages = {}
        for name in self._names():
            message = parse_message(self._files.read(f"{self.folder}/{name}") or b"")
            if message and time.time() - message.at < MAX_AGE_SECONDS:
                messages[name] = message
            else:
                self.remove(name)
        return messages

    def _has_had(self, key: str) -> bool:
        # In this order, a message that is being finished is seen in one place or the other.
        waiting = [message.key for message in self.messages().values()]
        return key in waiting or key in self._finished_keys()

    def _finished_keys(self) -> list[str]:
        return (self._files.read(self._finished) or b"").decode(errors="replace").split()

    def _names(self) -> list[str]:
        return [name for name in self._files.names(self.folder) if name[:20].isdecimal()]


def parse_message(data: bytes | str) -> Message | None:
    try:
        message = Message(**json.loads(data))
        return message._replace(
            at=moment(message.at),
            delivered=tuple(message.delivered),
            tries=int(message.tries),
            tried_at=moment(message.tried_at),
        )
    except (TypeError, ValueError):
        return None
