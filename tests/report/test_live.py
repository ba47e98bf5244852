"""The live view's thread and its two kinds of output."""

import io

from awayrun.report.live import live_view
from support.polling import eventually
from support.stories import status_reader_on, world_of


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_off_a_terminal_it_prints_the_new_lines_of_the_log_and_no_escapes():
    status_reader, out = status_reader_on(world_of("queue: 1")), io.StringIO()
    with live_view(status_reader, out):
        status_reader.files.append(status_reader.places.log, b"new \x1b[2J[bold]line\n")
    assert out.getvalue().splitlines()[0] == "new [2J[bold]line"
    assert "watchdog up" not in out.getvalue()


def test_on_a_terminal_it_gives_the_screen_back_and_leaves_a_summary(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: False)
    out = Terminal()
    with live_view(status_reader_on(world_of("queue: 1")), out):
        eventually(lambda: "Do the work of Q-01" in out.getvalue())
    _, _, after = out.getvalue().partition("\x1b[?1049l")
    assert "1 verified" in after


def test_a_terminal_that_has_gone_does_not_stop_the_night():
    writes = []

    class Gone(io.StringIO):
        def write(self, text):
            writes.append(text)
            raise OSError("Input/output error")

    status_reader = status_reader_on(world_of("queue: 1"))
    with live_view(status_reader, Gone()):
        status_reader.files.append(status_reader.places.log, b"a line\n")
    assert writes
