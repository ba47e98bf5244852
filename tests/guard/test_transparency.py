"""The caller cannot tell the guard from claude."""

import os
import signal
import sys

import psutil
import pytest

from support.guarding import GUARD, LIMIT, NOON
from support.polling import eventually
from support.programs import modules_loaded_by
from support.real_processes import is_alive, linux_only, posix_only

HEAVY = {
    "json",
    "re",
    "typing",
    "subprocess",
    "threading",
    "datetime",
    "argparse",
    "awayrun.account.breaker",
}


@pytest.fixture
def terminal():
    """Our end and claude's."""
    ends = os.openpty()
    yield ends
    for end in ends:
        os.close(end)


def read_terminal(descriptor, ending):
    seen = b""
    while ending not in seen:
        seen += os.read(descriptor, 4096)
    return seen


def test_arguments_input_output_and_exit_code_pass_unchanged(rig):
    rig.claude("""
        sys.stdout.buffer.write(sys.stdin.buffer.read())
        sys.stderr.buffer.write(ascii(sys.argv[1:]).encode())
        sys.exit(7)
    """)
    data, arguments = bytes(range(256)) * 2000, ["-p", "", "a b", "$HOME & 日本語"]
    ended = rig.run(*arguments, stdin=data)
    assert ended.stdout.encode(errors="surrogateescape") == data
    assert (ended.stderr, ended.returncode) == (ascii(arguments), 7)


def test_output_arrives_while_claude_runs(rig):
    rig.claude("say('out'); say('err', 2); say(sys.stdin.read())")
    with rig.start("-p", "hi") as guard:
        assert (guard.stdout.read(3), guard.stderr.read(3)) == (b"out", b"err")
        assert guard.communicate(b"end") == (b"end", b"")


@posix_only
def test_memory_does_not_grow_with_the_output(rig):
    rig.claude("for _ in range(1000): sys.stdout.write('x' * 64_000)\nsys.stdout.flush(); input()")
    with rig.start("-p", "hi") as guard:
        assert sum(len(guard.stdout.read(64_000)) for _ in range(1000)) == 64_000_000
        assert psutil.Process(guard.pid).memory_info().rss < 30 << 20
        guard.communicate(b"\n")


@posix_only
def test_an_interactive_session_gets_the_terminal_and_is_never_refused(rig, terminal):
    rig.run("--open", "600", "maintenance")
    rig.claude("say(f'{os.getpid()} {os.ttyname(0)} {os.ttyname(1)}.')")
    ours, theirs = terminal
    with rig.start("fix it", stdin=theirs, stdout=theirs) as guard:
        name = os.ttyname(theirs)
        assert read_terminal(ours, b".").decode() == f"{guard.pid} {name} {name}."


@posix_only
def test_a_print_call_on_a_terminal_sees_one_and_is_judged(rig, terminal):
    import termios

    rig.claude(f"say(f'{{os.get_terminal_size(1).columns}}\\n' + {LIMIT!r} + '\\n.'); sys.exit(1)")
    ours, theirs = terminal
    termios.tcsetwinsize(theirs, (30, 123))
    with rig.start("-p", "hi", stdout=theirs, now=NOON):
        assert read_terminal(ours, b"\n.").decode() == f"123\r\n{LIMIT}\r\n."
    assert rig.state()["reason"] == "quota-message"


@posix_only
@pytest.mark.parametrize("prefix", [(), ("--job", "a", "--", "claude")])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_ends_claude_too_and_shows_in_the_exit_code(rig, name, prefix):
    rig.claude("say(f'{os.getpid()}\\n'); until('never')")
    with rig.start(*prefix, "-p", "hi") as guard:
        pid = int(guard.stdout.readline())
        guard.send_signal(signal.Signals[name])
        assert guard.wait() == -signal.Signals[name]
    eventually(lambda: not is_alive(pid))


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_claude_that_handles_the_signal_has_the_last_word(rig, name):
    rig.claude(f"""
        import signal
        signal.signal(signal.{name}, lambda *_: (say('bye'), sys.exit(0)))
        say('up\\n'); until('never')
    """)
    with rig.start("-p", "hi") as guard:
        guard.stdout.readline()
        guard.send_signal(signal.Signals[name])
        assert (guard.communicate()[0], guard.returncode) == (b"bye", 0)


@linux_only
def test_ctrl_c_reaches_claude_once(rig, terminal):
    import fcntl
    import termios

    rig.claude("""
        import signal
        wanted = [signal.SIGINT, signal.SIGUSR1]
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        say('up\\n')
        say(signal.sigwait(wanted).name)
        open(home + '/interrupted', 'w').close()
        say(signal.sigwait(wanted).name)
    """)
    ours, theirs = terminal
    own = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with rig.start("-p", "hi", stdin=theirs, **own) as guard:
        guard.stdout.readline()
        guard.send_signal(signal.SIGSTOP)  # So that a second SIGINT could not merge with the first.
        os.write(ours, b"\x03")
        eventually((rig.home / "interrupted").exists)
        guard.send_signal(signal.SIGCONT)
        guard.send_signal(signal.SIGUSR1)
        assert guard.stdout.read() == b"SIGINTSIGUSR1"


@posix_only
def test_when_the_reader_goes_away_claude_meets_the_broken_pipe(rig):
    rig.script("real", "exec yes")
    with rig.start("-p", "hi") as guard:
        guard.stdout.read(2)
        guard.stdout.close()
        assert (guard.wait(), guard.stderr.read()) == (-signal.SIGPIPE, b"")
    assert not rig.state().get("consecutive_failures")


@posix_only
def test_a_slow_reader_of_a_non_blocking_pipe_loses_nothing(rig):
    rig.claude("sys.stdout.write('x' * 1_000_000)")
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with rig.start("-p", "hi", stdout=theirs), open(ours, "rb", 0) as reader:
        os.close(theirs)
        assert sum(map(len, iter(lambda: reader.read(500), b""))) == 1_000_000


@posix_only
def test_closed_standard_streams_are_no_trouble(rig):
    rig.answer(LIMIT, 1)
    line = '"$0" -p hi <&- >&- 2>&-'
    assert rig.run("-c", line, GUARD, program="sh", now=NOON).returncode == 1
    assert rig.state()["reason"] == "quota-message"


@posix_only
@pytest.mark.parametrize("name", ["claude", "claude-quota-guard.py"])
def test_it_works_through_a_link(rig, name):
    (link := rig.home / name).symlink_to(GUARD)
    assert rig.run("-p", "hi", program=link).stdout == "OK\n"
    assert rig.state()["last_success"]


def test_under_the_watchdog_it_is_the_real_program_and_keeps_no_record(rig):
    rig.run("--open", "600", "maintenance")
    before = rig.state()
    rig.claude("say(os.environ.get('CLAUDE_GUARD_SUPERVISED', 'unset'))")
    assert rig.run("-p", env={"CLAUDE_GUARD_SUPERVISED": "1"}).stdout == "unset"
    assert rig.state() == before


def test_nothing_heavy_is_imported_before_claude_starts():
    loaded = modules_loaded_by("import awayrun.guard.main")
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"awayrun"}
    on_windows = {"re", "subprocess", "threading"}
    assert loaded & HEAVY <= (on_windows if sys.platform == "win32" else set())
