"""Delivery to a loopback HTTP server, the notify script and the desktop."""

import json
import os
import signal
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from awayrun import layout
from awayrun.errors import OperatorError
from awayrun.system.notify import channels, notifier
from awayrun.system.notify.channels import desktop_call
from awayrun.system.notify.notifier import Message, SystemNotifier, describe_channels
from awayrun.system.notify.sender import Sender, as_text
from support.polling import eventually
from support.real_processes import linux_only, posix_only

SECRET = "s3cret-token"
SEND = "from awayrun.system.notify.notifier import *; SystemNotifier().send('Title', 'Body')"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        refused = self.path in self.server.down or message["title"] in self.server.down
        if not refused:
            self.server.taken.append((self.path, message["title"], message["message"]))
        self.send_response(500 if refused else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.taken, server.down = [], set()
        server.url = f"json://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def configure(rig, text, encoding="utf-8"):
    path = rig.home / layout.NOTIFY_URLS_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def deliver(rig, *titles, age=0):
    for title in titles:
        rig.outbox.add(Message(title, "Body", time.time() - age))
    Sender(str(rig.home)).run()


def test_a_message_reaches_a_url_after_its_sender_has_gone(rig, server):
    configure(rig, f"{server.url}/{SECRET}\n")
    ended = rig.run("-c", SEND, program=sys.executable)
    assert (ended.returncode, ended.stderr) == (0, "")
    eventually(lambda: not rig.titles())
    assert server.taken == [(f"/{SECRET}", "Title", "Body")]


def test_only_the_channel_that_failed_is_tried_again_and_in_order(rig, server):
    configure(rig, f"{server.url}/up\n{server.url}/{SECRET}\n")
    server.down.add(f"/{SECRET}")
    deliver(rig, "one", "two")
    kept = list(rig.outbox.messages().values())
    assert "notify.txt:2" in kept[0].trouble and SECRET not in repr(kept)
    server.down.clear()
    deliver(rig)
    assert [taken[:2] for taken in server.taken] == [
        (path, title) for path in ("/up", f"/{SECRET}") for title in ("one", "two")
    ]
    assert rig.titles() == []


def test_a_refused_message_blocks_no_other_and_a_late_one_says_so(rig, server):
    configure(rig, server.url)
    server.down.add("refused")
    deliver(rig, "refused", "late", age=3600)
    [(_, title, body)] = server.taken
    assert (title, "Delayed: from" in body, rig.titles()) == ("late", True, ["refused"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_the_file_is_read_as_people_save_it(rig, encoding):
    text = f'# 通知の設定です\r\n\r\n  "json://127.0.0.1/{SECRET}"  # mine\r\n'
    configure(rig, text, encoding)
    [channel] = channels.find_channels(str(rig.home))
    assert channel.url == f"json://127.0.0.1/{SECRET}"
    assert describe_channels() == [f"JSON ({rig.home / layout.NOTIFY_URLS_FILE}:3)"]


def test_a_bad_line_is_named_without_its_secret_and_stops_no_other(rig, server):
    configure(rig, f"{server.url}\ndiscrod://1/{SECRET}\n")
    with pytest.raises(OperatorError, match=r"notify\.txt:2: is not a URL") as raised:
        describe_channels()
    assert SECRET not in str(raised.value)
    deliver(rig, "one")
    assert (len(server.taken), rig.titles()) == (1, ["one"])


def test_the_outbox_is_bounded_in_count_and_age(rig, monkeypatch):
    monkeypatch.setattr(notifier, "MAX_MESSAGES", 3)
    for title in "abcd":
        rig.outbox.add(Message(title, "", time.time()))
    rig.outbox.add(Message("stale", "", time.time() - 8 * 86_400))
    assert rig.titles() == ["c", "d"]


@pytest.mark.parametrize(
    "text", ["@everyone", "<@123>", "<!channel>", "<https://a.test|b>", "[b](https://a.test)"]
)
def test_a_rows_text_pings_nobody_and_hides_no_link(text):
    sent = as_text(f"row: {text}\x1b\0")
    assert text not in sent
    assert sent.replace("\u200b", "") == f"row: {text}"


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_a_desktops_script_never_holds_the_text(platform):
    text = '" & do shell script "x" $(y)'
    arguments, env = desktop_call(platform, "Title", text)
    assert [word for word in [*arguments, *env.values()] if "shell script" in word] == [text]


@linux_only
def test_with_nothing_set_up_the_desktop_and_stderr_get_it(rig, monkeypatch, capsys):
    program = rig.script("bin/notify-send", "printf '%s\\n' \"$@\" >~/shown")
    monkeypatch.setenv("PATH", str(program.parent))
    SystemNotifier().send("-t", "a & b")
    assert "a & b" in capsys.readouterr().err
    eventually(lambda: not rig.titles())
    assert (rig.home / "shown").read_text().splitlines()[1:] == ["--", "-t", "a &amp; b"]


@posix_only
def test_a_script_that_hangs_is_ended_and_the_message_kept(rig, monkeypatch):
    monkeypatch.setattr(channels, "PROGRAM_TIMEOUT_SECONDS", 0.05)
    rig.notify_script("sleep 60")
    deliver(rig, "one")
    assert ["took longer" in message.trouble for message in rig.outbox.messages().values()] == [
        True
    ]


@posix_only
def test_the_sender_has_no_marker_and_outlives_a_schedulers_sigterm(rig):
    wait = "until [ -e ~/go ]; do sleep 0.01; done"
    rig.notify_script(f'echo "$PPID ${{AWAY_MARKERS-none}}" >~/new; mv ~/new ~/sender; {wait}')
    rig.run("-c", SEND, program=sys.executable, env={"AWAY_MARKERS": "night/iter-001"})
    eventually((rig.home / "sender").exists)
    pid, marker = (rig.home / "sender").read_text().split()
    os.kill(int(pid), signal.SIGTERM)
    (rig.home / "go").touch()
    assert (marker, rig.notices()) == ("none", ["alerts|Title\nBody"])


@posix_only
def test_a_sender_that_lives_on_keeps_trying(rig):
    rig.notify_script("[ -e ~/tried ] || { touch ~/tried; exit 1; }")
    code = f"import {notifier.__name__} as n; n.RETRY_SECONDS = 0.02; {SEND}; input()"
    rig.start("-c", code, program=sys.executable)
    eventually((rig.home / "notices").exists)
    assert rig.notices() == ["alerts|Title\nBody"]


@posix_only
def test_a_message_that_cannot_be_kept_is_still_tried(rig):
    rig.notify_script()
    (rig.home / layout.STATE_FOLDER).touch()
    assert "cannot keep" in rig.run("-c", SEND, program=sys.executable).stderr
    assert eventually(rig.notices) == ["alerts|Title\nBody"]
