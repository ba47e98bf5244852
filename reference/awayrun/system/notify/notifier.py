"""The real Notifier port. It writes a message to the outbox and starts `sender.py`."""

import json
import os
import signal
import sys
import threading
import time
from typing import NamedTuple

from awayrun.account.breaker import stored_time
from awayrun.errors import say
from awayrun.layout import NOTIFY_URLS_FILE, OUTBOX_FOLDER
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.channels import find_channels, is_set_up
from awayrun.text.characters import cut

MAX_MESSAGES = 100
MAX_FINISHED_KEYS = 20
MAX_AGE_SECONDS = 7 * 86_400
MAX_TITLE_CHARACTERS = 200
MAX_BODY_CHARACTERS = 1600  # With the title, this fits the 2,000 that Discord takes.
PROMPT_TRIES = 3  # After these, a message is tried once per RETRY_SECONDS at most.
RETRY_SECONDS = 60
SENDER_COMMAND = (sys.executable, "-P", "-m", "awayrun.system.notify.sender")
UNSPOOLED_VARIABLE = "AWAY_UNSPOOLED_MESSAGE"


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
    """Keeps one file for each message that some channel has yet to take."""

    def __init__(self, home: str) -> None:
        self.folder = f"{home}/{OUTBOX_FOLDER}"
        self.lock = f"{self.folder}.lock"  # The sender that is delivering holds this.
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
        """Return the messages by file name, oldest first, and delete old or unreadable ones."""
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
            at=stored_time(message.at),
            delivered=tuple(message.delivered),
            tries=int(message.tries),
            tried_at=stored_time(message.tried_at),
        )
    except (TypeError, ValueError):
        return None


class SystemNotifier:
    def __init__(self) -> None:
        self._home = os.path.expanduser("~")
        self._outbox = Outbox(self._home)
        self._retrier: threading.Thread | None = None
        self._has_advised = False

    def send(self, title: str, body: str, key: str = "") -> None:
        title, body = cut(title, MAX_TITLE_CHARACTERS), cut(body, MAX_BODY_CHARACTERS)
        message = Message(title, body, time.time(), key=key)
        if not is_set_up(self._home):
            say(f"{title}\n{body}")
            if not self._has_advised:
                say(
                    f"awayrun: no notification channel is set up; put a URL in ~/{NOTIFY_URLS_FILE}"
                )
            self._has_advised = True
        env = {}
        try:
            self._outbox.add(message)
        except OSError as error:
            say(f"awayrun: cannot keep the notification {title!r}, so it gets one try: {error}")
            env[UNSPOOLED_VARIABLE] = json.dumps(message._asdict())
        self._dispatch(env)

    def retry(self, at_once: bool = False) -> None:
        """Have undelivered messages tried again. This returns at once and never raises."""
        messages = self._undelivered()
        failed = [message for message in messages if message.trouble]
        if failed and is_set_up(self._home):
            say(f"awayrun: {len(failed)} undelivered notification(s): {failed[-1].trouble}")
        if any(at_once or _is_due(message) for message in messages):
            self._dispatch({})

    def _undelivered(self) -> list[Message]:
        """Return the waiting messages, or none while a sender is delivering them."""
        try:
            messages = list(self._outbox.messages().values())
            return [] if not messages or SystemLocks().is_held(self._outbox.lock) else messages
        except OSError:
            return []  # `send` reports an outbox that cannot be used.

    def _dispatch(self, env: dict[str, str]) -> None:
        # The thread and the sender inherit this mask. So the thread takes no signal meant for our
        # caller, and the sender survives the SIGTERM with which systemd clears up after a job.
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._start_sender(env)
            if not (self._retrier and self._retrier.is_alive()):
                self._retrier = threading.Thread(target=self._keep_trying, daemon=True)
                self._retrier.start()
        except RuntimeError as error:
            say(f"awayrun: cannot retry notifications: {error}")
        finally:
            if sys.platform != "win32":
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _start_sender(self, env: dict[str, str]) -> None:
        from awayrun.system.processes.port import start_detached

        if not find_channels(self._home):
            return
        try:
            sender = start_detached(SENDER_COMMAND, env, cwd=self._home)
        except OSError as error:
            say(f"awayrun: cannot deliver notifications now: {error}")
        else:
            threading.Thread(target=sender.wait, daemon=True).start()

    def _keep_trying(self) -> None:
        """Retry for as long as this process lasts, which for a watchdog is the whole night."""
        while True:
            time.sleep(RETRY_SECONDS)
            if self._undelivered():
                self._start_sender({})


def describe_channels() -> list[str]:
    """Return where messages go, without secrets. Raise OperatorError for a bad URL."""
    return [channel.describe() for channel in find_channels(os.path.expanduser("~"))]


def _is_due(message: Message) -> bool:
    return message.tries < PROMPT_TRIES or not 0 <= time.time() - message.tried_at < RETRY_SECONDS
