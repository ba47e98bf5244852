"""The real guard in an empty home, with a scripted claude and a notify script that keeps notes."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import threading

import pytest

from awayrun import layout
from awayrun.guard.jobs import Jobs
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.notify.notifier import Outbox
from support.polling import eventually
from support.programs import python_program, shell_program

GUARD = shutil.which("claude-quota-guard", path=sysconfig.get_path("scripts"))
NOON = 1_799_928_000  # 2027-01-14 12:00 UTC.
LIMIT = "You've hit your session limit · resets 3pm (UTC)"
RESET = NOON + 3 * 3600
OK_RESULT = '{"type":"result","subtype":"success","is_error":false,"result":"OK"}'
PRELUDE = """\
import os, sys, time
home = os.path.expanduser("~")
with open(home + "/calls", "a", encoding="utf-8") as log:
    log.write(" ".join(sys.argv[1:]) + "\\n")
def say(text, stream=1):
    os.write(stream, text.encode())
def until(name):
    deadline = time.time() + 60
    while not os.path.exists(f"{home}/{name}") and time.time() < deadline:
        time.sleep(0.01)
"""


class Rig:
    def __init__(self, home):
        self.home = home
        self._started = []
        self.state_file = home / layout.STATE_FILE
        self.state_file.parent.mkdir(parents=True)
        self.jobs = Jobs(str(home), SystemFiles(), SystemLocks(), SystemClock())
        self.outbox = Outbox(str(home))
        self.answer("OK")
        self.env = {"CLAUDE_REAL_BIN": str(self.real)}

    def claude(self, code):
        """Make claude this Python code, which may use what PRELUDE defines."""
        self.real = python_program(self.home / "real", PRELUDE + textwrap.dedent(code), "-SE")

    def answer(self, text, exit_code=0, stream=1):
        self.claude(f"say({text + chr(10)!r}, {stream}); sys.exit({exit_code})")

    def script(self, path, body):
        return shell_program(self.home / path, body)

    def notify_script(self, before=""):
        self.script(layout.NOTIFY_SCRIPT, before + '\nprintf \'%s|%s\\0\' "$1" "$2" >>~/notices')

    def notices(self):
        """All that the notify script got, once nothing is left to deliver."""
        eventually(lambda: not self.outbox.messages())
        return self._text("notices").split("\0")[:-1]

    def titles(self):
        """Of the messages that wait for a channel."""
        return [message.title for message in self.outbox.messages().values()]

    def calls(self):
        return self._text("calls").splitlines()

    def start(self, *arguments, program=GUARD, now=None, env=None, **options):
        pinned = {"CLAUDE_GUARD_NOW": str(now)} if now else {}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = os.environ | self.env | pinned | (env or {})
        self._started.append(subprocess.Popen([program, *arguments], env=env, **pipes | options))
        return self._started[-1]

    def end_all(self):
        for process in self._started:
            process.kill()

    def run(self, *arguments, stdin=b"", **options):
        with self.start(*arguments, **options) as process:
            output = process.communicate(stdin, timeout=60)
        stdout, stderr = ((part or b"").decode(errors="surrogateescape") for part in output)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def status(self, **options):
        return json.loads(self.run("--status", **options).stdout)

    def state(self):
        return json.loads(self.state_file.read_bytes())

    def hit_limit(self, *arguments):
        self.answer(LIMIT, 1)
        assert self.run("-p", "hi", *arguments, now=NOON).returncode == 1
        self.answer("OK")

    def _text(self, name):
        path = self.home / name
        return path.read_text("utf-8") if path.exists() else ""


@pytest.fixture
def rig(home):
    rig = Rig(home)
    limit = threading.Timer(120, rig.end_all)  # Turns a hang into a failure.
    limit.start()
    yield rig
    limit.cancel()
    rig.end_all()


def python(code):
    return [sys.executable, "-SEc", code]
