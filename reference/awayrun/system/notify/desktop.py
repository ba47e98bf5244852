"""How each desktop is asked to show a message. The text is never part of a script."""

import os
import sys
from html import escape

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


def desktop_call(platform: str, title: str, body: str) -> tuple[list[str], dict[str, str]]:
    """Arguments for the desktop's program, and additions to its environment."""
    if platform == "darwin":
        return [*(word for line in APPLE_SCRIPT for word in ("-e", line)), "--", title, body], {}
    if platform == "win32":
        arguments = ["-NoProfile", "-NonInteractive", "-Command", TOAST_SCRIPT]
        return arguments, {"AWAY_TITLE": title, "AWAY_BODY": body}
    env: dict[str, str] = {}
    if sys.platform != "win32" and "XDG_RUNTIME_DIR" not in os.environ:
        # cron does not pass this on, and the session's bus is found through it.
        env["XDG_RUNTIME_DIR"] = f"/run/user/{os.getuid()}"
    # notify-send reads the body as markup, after expanding its backslashes.
    markup = escape(body, quote=False).replace("\\", "\\\\")
    return ["--app-name=awayrun", "--", title, markup], env
