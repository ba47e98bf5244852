"""Delivers the outbox. It runs as a process of its own, so that no caller waits for a channel."""

import os
import re
import signal
import sys
import threading
import time
from collections import Counter

from awayrun.errors import OperatorError
from awayrun.system.files import SystemLocks
from awayrun.system.notify.channels import Channel, find_channels
from awayrun.system.notify.notifier import UNSPOOLED_VARIABLE, Message, Outbox, parse_message

MAX_LIFE_SECONDS = 300
MAX_FAILURES_PER_CHANNEL = 3  # With only one, a refused message would block those after it.
LATE_SECONDS = 120

# This matches where a chat service would start a mention, a tag or a disguised link.
MARKUP = re.compile(r"(?<=@)(?=[^\s\u200b])|(?<=<)(?=[!#@/a-zA-Z])|(?<=\])(?=\()")
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
ZERO_WIDTH_SPACE = "\u200b"


class Sender:
    """Tries each message once on each channel that has not taken it yet."""

    def __init__(self, home: str) -> None:
        self._outbox = Outbox(home)
        self._channels = find_channels(home)
        self._failures: Counter[str] = Counter()
        self._troubles: dict[str, str] = {}
        self._seen: set[str] = set()

    def run(self) -> None:
        locks = SystemLocks()
        # Look again after unlocking, as a sender that found the lock taken leaves its message.
        while self._channels and self._unseen() and locks.try_hold(self._outbox.lock):
            try:
                for name, message in self._unseen().items():
                    self._seen.add(name)
                    self._deliver(name, message)
            finally:
                locks.release(self._outbox.lock)

    def try_once(self, message: Message) -> None:
        for channel in self._channels:
            self._offer(channel, message)

    def _unseen(self) -> dict[str, Message]:
        messages = self._outbox.messages()
        return {name: message for name, message in messages.items() if name not in self._seen}

    def _deliver(self, name: str, message: Message) -> None:
        # The try is saved first: a delivery that could not be saved would be repeated for ever.
        message = message._replace(tries=message.tries + 1, tried_at=time.time())
        self._outbox.put(name, message)
        troubles = []
        for channel in self._channels:
            if channel.key in message.delivered:
                continue
            if self._offer(channel, message):
                message = message._replace(delivered=(*message.delivered, channel.key))
                self._outbox.put(name, message)
            else:
                troubles.append(self._troubles[channel.key])
        if troubles:
            self._outbox.put(name, message._replace(trouble="; ".join(troubles)))
        else:
            self._outbox.finish(name, message)

    def _offer(self, channel: Channel, message: Message) -> bool:
        if self._failures[channel.key] >= MAX_FAILURES_PER_CHANNEL:
            return False
        body = message.body
        if time.time() - message.at > LATE_SECONDS:
            body += time.strftime("\n(Delayed: from %Y-%m-%d %H:%M.)", time.localtime(message.at))
        try:
            channel.deliver(as_text(" ".join(message.title.split())), as_text(body))
        except OperatorError as error:
            self._failures[channel.key] += 1
            self._troubles[channel.key] = str(error)
            return False
        return True


def as_text(text: str) -> str:
    """Return text that reads the same, but in a chat mentions nobody and hides no link."""
    return MARKUP.sub(ZERO_WIDTH_SPACE, UNPRINTABLE.sub("", text))


def main() -> None:
    if sys.platform != "win32":
        # A handler, unlike ignoring or blocking, is not passed on to the notify script.
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    limit = threading.Timer(MAX_LIFE_SECONDS, os._exit, [1])
    limit.daemon = True
    limit.start()
    delivery = Sender(os.path.expanduser("~"))
    if unspooled := parse_message(os.environ.pop(UNSPOOLED_VARIABLE, "")):
        delivery.try_once(unspooled)
    delivery.run()


if __name__ == "__main__":
    main()
