"""The places that take messages: Apprise URLs, the notify script, or else the desktop."""

import os
import sys
from typing import Any, NamedTuple, Protocol

from awayrun.errors import OperatorError
from awayrun.layout import NOTIFY_SCRIPT, NOTIFY_URLS_FILE
from awayrun.text.characters import decode

PROGRAM_TIMEOUT_SECONDS = 10
APPLE_SCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)
# A toast needs a registered application, and PowerShell is one on every machine.
POWERSHELL_ID = r"{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe"
TOAST_SCRIPT = (
    "$ErrorActionPreference = 'Stop'; "
    "$manager = [Windows.UI.Notifications.ToastNotificationManager, "
    "Windows.UI.Notifications, ContentType = WindowsRuntime]; "
    "$toast = $manager::GetTemplateContent('ToastText02'); "
    "$texts = $toast.GetElementsByTagName('text'); "
    "$texts.Item(0).InnerText = $env:AWAY_TITLE; "
    "$texts.Item(1).InnerText = $env:AWAY_BODY; "
    f"$manager::CreateToastNotifier('{POWERSHELL_ID}')"
    ".Show([Windows.UI.Notifications.ToastNotification]::new($toast))"
)


class Channel(Protocol):
    @property
    def key(self) -> str:
        """Return an id that is the same in every process and reveals no secret."""

    def describe(self) -> str:
        """Return its name for people. Raise OperatorError if it is set up wrongly."""

    def deliver(self, title: str, body: str) -> None:
        """Send the message. Raise OperatorError if it was not taken."""


class Url(NamedTuple):
    url: str
    file: str
    line: int

    @property
    def key(self) -> str:
        from hashlib import sha256

        return sha256(self.url.encode()).hexdigest()[:16]

    def describe(self) -> str:
        return f"{self._service().service_name} ({self.file}:{self.line})"

    def deliver(self, title: str, body: str) -> None:
        from apprise import Apprise, NotifyFormat

        service = self._service()
        # The body is declared as text, so that Apprise escapes it for services that read markup.
        if not Apprise(service).notify(body, title, body_format=NotifyFormat.TEXT):
            cause = f"{service.service_name} could not be reached, or refused the message"
            raise OperatorError(cause, self.file, self.line)

    def _service(self) -> Any:
        from apprise import Apprise

        service = None if len(self.url.split()) > 1 else Apprise.instantiate(self.url)
        if service is None:
            raise OperatorError(
                "is not a URL that Apprise can use; write one per line, such as "
                "ntfy://TOPIC or discord://WEBHOOK_ID/WEBHOOK_TOKEN, with %20 for a space",
                self.file,
                self.line,
            )
        return service


class UnreadableUrls(NamedTuple):
    """Stands for the URLs of a file that cannot be read, so that messages wait for them."""

    error: OperatorError
    key: str = "unreadable"

    def describe(self) -> str:
        raise self.error

    def deliver(self, title: str, body: str) -> None:
        raise self.error


class Script(NamedTuple):
    path: str
    key: str = "script"

    def describe(self) -> str:
        if not os.access(self.path, os.X_OK):
            raise OperatorError("is not executable; run chmod +x on it", self.path)
        return f"script ({self.path})"

    def deliver(self, title: str, body: str) -> None:
        shell = ["sh"] if sys.platform == "win32" else []
        _run(self.path, [*shell, self.path, "alerts", f"{title}\n{body}"], {})


class Desktop(NamedTuple):
    program: str
    key: str = "desktop"

    def describe(self) -> str:
        return "this machine's desktop only"

    def deliver(self, title: str, body: str) -> None:

        arguments, env = desktop_call(sys.platform, title, body)
        _run(self.program, [self.program, *arguments], env)


def find_channels(home: str) -> list[Channel]:
    if chosen := _chosen_channels(home):
        return chosen
    from shutil import which

    program = which({"darwin": "osascript", "win32": "powershell"}.get(sys.platform, "notify-send"))
    return [Desktop(program)] if program else []


def is_set_up(home: str) -> bool:
    return bool(_chosen_channels(home))


def _chosen_channels(home: str) -> list[Channel]:
    script = os.path.normpath(f"{home}/{NOTIFY_SCRIPT}")
    urls = _read_urls(os.path.normpath(f"{home}/{NOTIFY_URLS_FILE}"))
    return [*urls, Script(script)] if os.path.exists(script) else urls


def _read_urls(path: str) -> list[Channel]:
    try:
        with open(path, "rb") as file:
            text = decode(file.read(), path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        return [UnreadableUrls(OperatorError(f"cannot be read: {error.strerror}", path))]
    except OperatorError as error:
        return [UnreadableUrls(error)]
    urls: dict[str, Channel] = {}
    for number, line in enumerate(text.splitlines(), 1):
        # A "#" after a blank starts a comment; inside a URL it may name a Slack channel.
        url = " ".join(["", *line.split()]).partition(" #")[0].strip(" \"'")
        if url:
            urls.setdefault(url, Url(url, path, number))
    return list(urls.values())


def _run(name: str, argv: list[str], env: dict[str, str]) -> None:
    import signal
    import subprocess

    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | env,
            start_new_session=True,
        )
    except OSError as error:
        raise OperatorError(f"cannot be run: {error.strerror}", name) from None
    try:
        process.wait(PROGRAM_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise OperatorError(f"took longer than {PROGRAM_TIMEOUT_SECONDS} s", name) from None
    if process.returncode:
        raise OperatorError(f"exited with {process.returncode}", name)


def desktop_call(platform: str, title: str, body: str) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and extra environment for the desktop's notification program.

    The text is never part of a script.
    """
    if platform == "darwin":
        return [*(word for line in APPLE_SCRIPT for word in ("-e", line)), "--", title, body], {}
    if platform == "win32":
        arguments = ["-NoProfile", "-NonInteractive", "-Command", TOAST_SCRIPT]
        return arguments, {"AWAY_TITLE": title, "AWAY_BODY": body}
    env: dict[str, str] = {}
    if sys.platform != "win32" and "XDG_RUNTIME_DIR" not in os.environ:
        # cron does not pass this on, and the session's bus is found through it.
        env["XDG_RUNTIME_DIR"] = f"/run/user/{os.getuid()}"
    from html import escape

    # notify-send reads the body as markup, after expanding its backslashes.
    markup = escape(body, quote=False).replace("\\", "\\\\")
    return ["--app-name=awayrun", "--", title, markup], env
