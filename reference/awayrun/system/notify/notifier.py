"""The real notifier. It writes a message down and leaves delivery to the courier."""

import json
import os
import signal
import sys
import threading
import time

from awayrun.core.text.one_line import cut
from awayrun.stores.layout import NOTIFY_URLS_FILE
from awayrun.system.locks import SystemLocks
from awayrun.system.notify.channels import find_channels, is_set_up
from awayrun.system.notify.outbox import Message, Outbox
from awayrun.system.stderr import say

MAX_TITLE_CHARACTERS = 200
MAX_BODY_CHARACTERS = 1600  # With the title, this fits the 2,000 that Discord takes.
PROMPT_TRIES = 3  # After these, a message is tried once per RETRY_SECONDS at most.
RETRY_SECONDS = 60
COURIER = (sys.executable, "-P", "-m", "awayrun.system.notify.courier")
UNSPOOLED_VARIABLE = "AWAY_UNSPOOLED_MESSAGE"


class SystemNotifier:
    def __init__(self) -> None:
        self._home = os.path.expanduser("~")
        self._outbox = Outbox(self._home)
        self._keeper: threading.Thread | None = None

    def send(self, title: str, body: str, key: str = "") -> None:
        title, body = cut(title, MAX_TITLE_CHARACTERS), cut(body, MAX_BODY_CHARACTERS)
        message = Message(title, body, time.time(), key=key)
        if not is_set_up(self._home):
            say(f"{title}\n{body}")
            say(f"awayrun: no notification channel is set up; put a URL in ~/{NOTIFY_URLS_FILE}")
        env = {}
        try:
            self._outbox.add(message)
        except OSError as error:
            say(f"awayrun: cannot keep the notification {title!r}, so it gets one try: {error}")
            env[UNSPOOLED_VARIABLE] = json.dumps(message._asdict())
        self._dispatch(env)

    def retry(self, at_once: bool = False) -> None:
        """Have what is undelivered tried again. Returns at once and never raises."""
        messages = self._undelivered()
        failed = [message for message in messages if message.trouble]
        if failed and is_set_up(self._home):
            say(f"awayrun: {len(failed)} undelivered notification(s): {failed[-1].trouble}")
        if any(at_once or _is_due(message) for message in messages):
            self._dispatch({})

    def _undelivered(self) -> list[Message]:
        """Empty while a courier is at work on them."""
        try:
            messages = list(self._outbox.messages().values())
            return [] if not messages or SystemLocks().is_held(self._outbox.lock) else messages
        except OSError:
            return []  # `send` reports an outbox that cannot be used.

    def _dispatch(self, env: dict[str, str]) -> None:
        # Both inherit this mask. So the thread takes no signal that is meant for our caller, and
        # the courier survives the SIGTERM with which systemd clears up after a job.
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._start_courier(env)
            if not (self._keeper and self._keeper.is_alive()):
                self._keeper = threading.Thread(target=self._keep_trying, daemon=True)
                self._keeper.start()
        except RuntimeError as error:
            say(f"awayrun: cannot retry notifications: {error}")
        finally:
            if sys.platform != "win32":
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _start_courier(self, env: dict[str, str]) -> None:
        from awayrun.system.detached import start_detached

        if not find_channels(self._home):
            return
        try:
            courier = start_detached(COURIER, env, cwd=self._home)
        except OSError as error:
            say(f"awayrun: cannot deliver notifications now: {error}")
        else:
            threading.Thread(target=courier.wait, daemon=True).start()

    def _keep_trying(self) -> None:
        """For as long as our process lasts, which for a watchdog is the night."""
        while True:
            time.sleep(RETRY_SECONDS)
            if self._undelivered():
                self._start_courier({})


def describe_channels() -> list[str]:
    """Where messages go, with no secret. Empty if nowhere; OperatorError for a bad URL."""
    return [channel.describe() for channel in find_channels(os.path.expanduser("~"))]


def _is_due(message: Message) -> bool:
    return message.tries < PROMPT_TRIES or not 0 <= time.time() - message.tried_at < RETRY_SECONDS
